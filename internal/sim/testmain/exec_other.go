//go:build !unix

package testmain

import (
	"os"
	"os/exec"
)

// ExecInPlace runs binary as a child and exits as that does, since this system has no exec.
func ExecInPlace(binary string, env []string) error {
	tests := exec.Command(binary, os.Args[1:]...)
	tests.Env, tests.Stdin, tests.Stdout, tests.Stderr = env, os.Stdin, os.Stdout, os.Stderr
	if err := tests.Run(); tests.ProcessState == nil {
		return err
	}
	os.Exit(tests.ProcessState.ExitCode())
	return nil
}
