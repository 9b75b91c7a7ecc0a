//go:build unix

package filetree

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// Package sim/programs compares whole sequences of operations with the real ones.

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	noError(t, err)
	return dir
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var changes = []record.Intent{record.Update, record.Create, record.Alter, record.Unlink, record.RemoveDir, record.Replace, record.MoveAway}

func TestNoPathLeadsAChangeToARealFile(t *testing.T) {
	outside := tempDir(t)
	noError(t, os.WriteFile(outside+"/file", []byte("real"), 0o600))
	for _, intent := range changes {
		tree := New(tempDir(t) + "/tree")
		home, err := tree.Home()
		noError(t, errors.Join(err, os.Symlink(outside, home+"/link"), os.Symlink("../.."+outside+"/file", home+"/relative")))
		for _, path := range []string{outside + "/file", "/zksim/../.." + outside + "/./file", "/zksim/link/file", home + "/link/file", "/zksim/relative"} {
			got, err := tree.Resolve(path, intent)
			if content, _ := os.ReadFile(got); err != nil || got != tree.own(outside+"/file") || string(content) != "real" {
				t.Errorf("%s, with intent %d: %s, %v", path, intent, got, err)
			}
		}
	}
}

func TestWhatCannotBeCopiedIsRefused(t *testing.T) {
	outside, tree := tempDir(t), New(tempDir(t)+"/tree")
	noError(t, syscall.Mkfifo(outside+"/pipe", 0o600))
	for path, intent := range map[string]record.Intent{
		outside + "/pipe":              record.Open,
		outside:                        record.MoveAway,
		"/proc/self/root" + outside:    record.Alter,
		"/dev/fd/3":                    record.Update,
		"/dev/null":                    record.Unlink,
		"/proc/self/cwd/../../new-one": record.Create,
	} {
		if got, err := tree.Resolve(path, intent); !errors.Is(err, syscall.EPERM) && !tree.IsOwn(got) {
			t.Errorf("%s: %s, %v", path, got, err)
		}
	}
}

func TestALoopOfLinksEnds(t *testing.T) {
	outside := tempDir(t)
	noError(t, os.Symlink("loop", outside+"/loop"))
	if _, err := New(tempDir(t)).Resolve(outside+"/loop", record.Open); !errors.Is(err, syscall.ELOOP) {
		t.Error(err)
	}
}

func TestReadingMakesNothing(t *testing.T) {
	base := tempDir(t) + "/tree"
	tree := New(base)
	for _, path := range []string{"/zksim/config", os.DevNull, tempDir(t)} {
		_, _ = tree.Resolve(path, record.Open)
		if _, err := os.Stat(base); err == nil {
			t.Fatal(path)
		}
	}
}
