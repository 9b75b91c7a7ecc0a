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
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/goruntime/overlay"
)

// rebuilt is in the environment of the second build, which must not start a third.
const rebuilt = "ZKSIM_REBUILT"

// unusedFor is how long a build stays in the cache.
const unusedFor = 7 * 24 * time.Hour

// Rebuild goes on as a build of the same tests with the overlay. It returns only an error.
func Rebuild() error {
	if os.Getenv(rebuilt) != "" {
		return errors.New("the tests were built with the overlay, and still lack it")
	}
	if os.Getenv(exitAtOnce) != "" {
		os.Exit(0)
	}
	flag.Parse()
	args, err := buildArguments()
	if err != nil {
		return err
	}
	binary, err := cachedPath(args)
	if err != nil {
		return err
	}
	if now := time.Now(); os.Chtimes(binary, now, now) != nil {
		if err := build(binary, args); err != nil {
			return err
		}
	}
	return become(binary, append(os.Environ(), rebuilt+"=1"))
}

// buildArguments are those that the go command was given, as far as they change a build.
func buildArguments() (args []string, err error) {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		return nil, errors.New("the tests were not built by the go command")
	}
	for _, s := range info.Settings {
		switch s.Key {
		case "-tags", "-race", "-msan", "-asan", "-gcflags", "-ldflags", "-asmflags", "-trimpath":
			args = append(args, s.Key+"="+s.Value)
		}
	}
	if pattern := testFlag("fuzz"); pattern != "" {
		args = append(args, "-fuzz="+pattern)
	}
	if mode := testing.CoverMode(); mode != "" {
		args = append(args, "-covermode="+mode)
	}
	covered, err := coveredPackages()
	if err != nil {
		return nil, fmt.Errorf("the packages to cover: %w", err)
	}
	if covered != nil {
		args = append(args, "-coverpkg="+strings.Join(covered, ","))
	}
	pkg := strings.TrimSuffix(info.Path, ".test")
	if pkg == "command-line-arguments" || pkg == "" {
		pkg = "."
	}
	return append(args, pkg), nil
}

func testFlag(name string) string { return flag.Lookup("test." + name).Value.String() }

// cachedPath names a build by its package and arguments, and then by the running
// binary, which changes with any source, with Go, and with the overlay.
func cachedPath(args []string) (string, error) {
	cache, cacheErr := os.UserCacheDir()
	self, selfErr := os.Executable()
	dir, dirErr := os.Getwd()
	if err := errors.Join(cacheErr, selfErr, dirErr); err != nil {
		return "", err
	}
	contents, err := os.ReadFile(self)
	if err != nil {
		return "", err
	}
	kind, version := sha256.Sum256(fmt.Append(nil, dir, args)), sha256.Sum256(contents)
	return filepath.Join(cache, "zksim", "tests", fmt.Sprintf("%x-%x%s", kind[:8], version[:8], filepath.Ext(self))), nil
}

func build(binary string, args []string) error {
	toolchain, err := overlay.Prepare()
	if err != nil {
		return err
	}
	dir := filepath.Dir(binary)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	prune(binary)
	draft, err := os.MkdirTemp(dir, "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	built := filepath.Join(draft, filepath.Base(binary))
	compile := toolchain.Test(context.Background(), append([]string{"-c", "-vet=off", "-o", built}, args...)...)
	if out, err := compile.CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the tests with the overlay; they must run within their module: %w\n%s", err, out)
	}
	return os.Rename(built, binary)
}

// prune removes the earlier builds of binary's kind, and any that nobody uses.
func prune(binary string) {
	dir, name := filepath.Split(binary)
	kind, _, _ := strings.Cut(name, "-")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && entry.Name() != name && (strings.HasPrefix(entry.Name(), kind) || time.Since(info.ModTime()) > unusedFor) {
			os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}
