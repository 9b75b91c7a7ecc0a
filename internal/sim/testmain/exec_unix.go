//go:build unix

package testmain

import (
	"os"
	"syscall"
)

// ExecInPlace leaves no process in between, so signals and the exit status need no relay.
func ExecInPlace(binary string, env []string) error {
	return syscall.Exec(binary, append([]string{binary}, os.Args[1:]...), env)
}
