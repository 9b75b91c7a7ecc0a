package simulate

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime/overlay"
)

// CommandWithOverlay returns the path of the zksim command, built from its source with the overlay. It calls announce before any build.
func CommandWithOverlay(ctx context.Context, source fs.FS, announce func()) (string, error) {
	toolchain, err := overlay.Prepare()
	if err != nil {
		return "", err
	}
	digest, err := digestOf(source)
	if err != nil {
		return "", err
	}
	key := []string{digest, runtime.GOARCH}
	binary, err := toolchain.CachedPath(key)
	if err != nil || os.Chtimes(binary, time.Time{}, time.Now()) == nil { // That keeps it in the cache.
		return binary, err
	}
	announce()
	dir, err := overlay.NewDraftDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	if err := os.CopyFS(dir, source); err != nil {
		return "", err
	}
	draft := filepath.Join(dir, "zksim")
	return binary, toolchain.Update(draft, key, func() error {
		build := toolchain.Go(ctx, "build", "-buildvcs=false", "-o", draft, "./cmd/zksim")
		// The user's flags are for the user's module. With no cgo, the programs' builds can use this one's standard library.
		build.Dir, build.Env = dir, append(build.Env, "GOFLAGS=-mod=mod", "GOWORK=off", "CGO_ENABLED=0", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
		if out, err := build.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build the simulator: %w\n%s", err, out)
		}
		return nil
	})
}

func digestOf(source fs.FS) (string, error) {
	hash := sha256.New()
	err := fs.WalkDir(source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := fs.ReadFile(source, name)
		fmt.Fprintln(hash, name, len(content))
		hash.Write(content)
		return err
	})
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}
