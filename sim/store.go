package sim

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/sim/saved"
	"github.com/zksim/zksim/internal/sim/search"
)

const savedSuffix = ".jsonl"

// store is the saved failures of one Check.
type store struct {
	dir    string
	prefix string // tells a test's Checks apart
}

// unportable matches what some file system or the go command refuses in a name, and dots at its ends.
var unportable = regexp.MustCompile(`[^\pL\pN_=,+@#().-]|^\.|\.$`)

// checkNumber is missing from a file that somebody has given a better name. That one is for the first Check.
var checkNumber = regexp.MustCompile(`^\d+-`)

// storeOf follows claimReplay.
func storeOf(t *testing.T) store {
	dir := filepath.Join("testdata", "zksim")
	for level := range strings.SplitSeq(t.Name(), "/") {
		dir = filepath.Join(dir, unportable.ReplaceAllStringFunc(level, func(text string) string { return fmt.Sprintf("%%%X", text) }))
	}
	count, _ := checksSoFar.Load(t)
	return store{dir, fmt.Sprint(*count.(*int), "-")}
}

// load fails t for a file that it cannot read, lest a regression test be lost in silence. It goes on with the others.
func (s store) load(t *testing.T) map[string]*saved.Failure {
	t.Helper()
	failures := make(map[string]*saved.Failure)
	entries, err := os.ReadDir(s.dir)
	if errors.Is(err, fs.ErrPermission) {
		t.Errorf("sim: %v", err)
	}
	for _, entry := range entries {
		if entry.IsDir() || cmp.Or(checkNumber.FindString(entry.Name()), "1-") != s.prefix || !strings.HasSuffix(entry.Name(), savedSuffix) {
			continue
		}
		name := filepath.Join(s.dir, entry.Name())
		f, err := readSaved(name)
		if err != nil {
			t.Errorf("sim: cannot read the saved failure %s: %v", name, err)
			continue
		}
		failures[name] = f
	}
	return failures
}

func readSaved(name string) (*saved.Failure, error) {
	text, err := os.ReadFile(name)
	if err != nil {
		return nil, err
	}
	return saved.Parse(text)
}

// save returns a line for the report, if there is something to say. A file is named by
// its content, since one with the same error may stand for another bug.
func (s store) save(f search.Failure) string {
	switch {
	case f.SavedAs != "":
		return "\nfound by: " + f.SavedAs
	case f.ToSave == nil:
		return ""
	}
	sum := sha256.Sum256(f.ToSave.Bytes())
	name := filepath.Join(s.dir, fmt.Sprintf("%s%x%s", s.prefix, sum[:4], savedSuffix))
	if err := writeWhole(name, f.ToSave.Bytes()); err != nil {
		return fmt.Sprint("\nnot saved: ", err)
	}
	return "\nsaved:    " + name
}

// writeWhole renames, since shards may write and read one file at once.
func writeWhole(name string, text []byte) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o777); err != nil {
		return err
	}
	draft := fmt.Sprint(name, ".", os.Getpid())
	defer os.Remove(draft)
	if err := os.WriteFile(draft, text, 0o666); err != nil {
		return err
	}
	return os.Rename(draft, name)
}
