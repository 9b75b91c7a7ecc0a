// Package testmain is sim.Main: it builds the running tests again with the
// overlay, and runs them whole or in shards.
package testmain

import (
	"context"
	"crypto/sha256"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime/overlay"
)

// rebuilt is in the environment of the second build, which must not start a third.
const rebuilt = "ZKSIM_REBUILT"

// unusedFor is how long a build stays in the cache.
const unusedFor = 7 * 24 * time.Hour

// Rebuild builds the running tests with the overlay, and replaces the process with
// that build. It returns only if it fails.
func Rebuild() error {
	if os.Getenv(rebuilt) != "" {
		return errors.New("the tests were built with the overlay, and still lack it")
	}
	if os.Getenv(exitAtOnce) != "" {
		os.Exit(0)
	}
	if err := refuseUnrecordedFlags(); err != nil {
		return err
	}
	flag.Parse()
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return errors.New("the tests were not built by the go command")
	}
	args, err := buildArguments(info)
	if err != nil {
		return err
	}
	binary, err := cachedPath(info, args)
	if err != nil {
		return err
	}
	if err := update(binary, args); err != nil {
		return err
	}
	prune(filepath.Dir(binary))
	return execInPlace(binary, append(os.Environ(), rebuilt+"=1"))
}

// cachedPath has one file for each package and way to build it, so that tests which
// run at once, on two Gos or with other GOFLAGS, never start each other's build.
func cachedPath(info *debug.BuildInfo, args []string) (string, error) {
	cache, cacheErr := os.UserCacheDir()
	self, selfErr := os.Executable()
	dir, dirErr := os.Getwd()
	if err := errors.Join(cacheErr, selfErr, dirErr); err != nil {
		return "", err
	}
	digest := sha256.Sum256(fmt.Append(nil, dir, args, info.GoVersion, info.Settings, os.Getenv("GOFLAGS")))
	return filepath.Join(cache, "zksim", "tests", fmt.Sprintf("%x%s", digest[:8], filepath.Ext(self))), nil
}

// update has the go command build binary, unless it finds that up to date. Only
// the go command can tell: the source may have changed since the caller was built.
func update(binary string, args []string) error {
	toolchain, err := overlay.Prepare()
	if err != nil {
		return err
	}
	dir, name := filepath.Split(binary)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	// Another process may start binary at any moment, so it is replaced in one rename.
	draftDir, err := os.MkdirTemp(dir, "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draftDir)
	draft := filepath.Join(draftDir, name)
	_ = os.Link(binary, draft) // With no earlier build to look at, the go command makes one.
	compile := toolchain.Test(context.Background(), append([]string{"-c", "-vet=off", "-o", draft}, args...)...)
	if out, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the tests with the overlay; they must run within their module: %w\n%s", err, out)
	}
	return os.Rename(draft, binary)
}

// prune removes the builds that nobody uses. The go command touches one that it finds up to date.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > unusedFor {
			os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
