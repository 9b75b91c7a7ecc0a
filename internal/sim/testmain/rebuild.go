// Package testmain is sim.Main: it builds the running tests again with the
// overlay, and runs them whole or in shards.
package testmain

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"

	"github.com/zksim/zksim/internal/sim/goruntime/overlay"
)

// rebuilt is in the environment of the second build, which must not start a third.
const rebuilt = "ZKSIM_REBUILT"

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
	binary, err := update(info, args)
	if err != nil {
		return err
	}
	return ExecInPlace(binary, append(os.Environ(), rebuilt+"=1"))
}

// update returns the build, which the source may have outdated since the caller was built.
func update(info *debug.BuildInfo, args []string) (string, error) {
	toolchain, err := overlay.Prepare()
	if err != nil {
		return "", err
	}
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	draftDir, err := overlay.NewDraftDir()
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(draftDir)
	draft, key := filepath.Join(draftDir, "tests"), append([]string{dir, fmt.Sprint(info.Settings), os.Getenv("GOFLAGS")}, args...)
	err = toolchain.Update(draft, key, func() error {
		compile := toolchain.Go(context.Background(), "test", append([]string{"-c", "-vet=off", "-o", draft}, args...)...)
		if out, err := compile.CombinedOutput(); err != nil {
			return fmt.Errorf("cannot build the tests with the overlay; they must run within their module: %w\n%s", err, out)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return toolchain.CachedPath(key)
}
