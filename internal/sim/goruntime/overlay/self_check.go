package overlay

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

//go:embed _selftest/overlay_test.go
var selfTestSource []byte

// passedName marks the directory of an overlay that has passed its self-test.
const passedName = "self-test-passed"

// selfTest shows that edits which fit an unknown release also compile and work. Only a pass is remembered.
func (t *Toolchain) selfTest(goVersion string) error {
	passed := filepath.Join(t.dir, passedName)
	if tested, err := os.ReadFile(passed); err == nil && string(tested) == goVersion {
		return nil
	}
	module, err := os.MkdirTemp("", "zksim-selftest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(module)
	err = errors.Join(
		os.WriteFile(filepath.Join(module, "go.mod"), []byte("module selftest\n\ngo 1.26\n"), 0o600),
		os.WriteFile(filepath.Join(module, "overlay_test.go"), selfTestSource, 0o600),
	)
	if err != nil {
		return err
	}
	test := t.Go(context.Background(), "test", "-vet=off", "-count=1", "-timeout=1m", ".")
	// The user's flags are for the user's module, and one such as -run could pass this with no test made. An empty value would not override go env -w.
	test.Dir, test.Env = module, append(test.Env, "GOFLAGS=-mod=mod", "GOWORK=off")
	if out, err := test.CombinedOutput(); err != nil {
		return unsupported(goVersion, fmt.Errorf("its self-test fails: %w\n%.2000s", err, out))
	}
	return os.WriteFile(passed, []byte(goVersion), 0o600)
}
