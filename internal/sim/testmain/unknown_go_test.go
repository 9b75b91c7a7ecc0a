//go:build unix

package testmain_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// withUnknownGo puts a go command first in PATH that gives a later version, and a source that the edits do not fit.
func (f fixture) withUnknownGo(t *testing.T) fixture {
	dir := t.TempDir()
	script := fmt.Sprintf(`#!/bin/sh
case "$*" in
*GOVERSION*) echo '{"GOVERSION": "go1.99.1", "GOROOT": %q}' ;;
*) exec %q "$@" ;;
esac
`, dir, must(exec.LookPath("go")))
	if err := os.WriteFile(filepath.Join(dir, "go"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return f.with("PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH"))
}

func TestOnAnUnsupportedGoOnlySimulationsFail(t *testing.T) {
	f := newFixture(t)
	f.write(t, "plain_test.go", "package fixture\nimport \"testing\"\nfunc TestPlain(*testing.T) {}\n")
	plain := f.compile(t)
	f = f.withUnknownGo(t)
	wantText(t, f.run(t, 0, plain, "-test.v", "-test.run=Plain"), "--- PASS: TestPlain")
	out := f.run(t, 1, plain, "-test.v", "-test.run=Plain|Conditions")
	wantText(t, out, "--- PASS: TestPlain", "--- FAIL: TestConditions", "inconclusive: the overlay does not work with this Go", "this is go1.99.1")
}
