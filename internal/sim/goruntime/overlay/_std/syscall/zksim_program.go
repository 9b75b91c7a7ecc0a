//go:build unix

package syscall

import "internal/zksim/agent"

type zksimError string

func (e zksimError) Error() string { return string(e) }

func (zksimError) Unwrap() error { return EPERM }

func zksimRefuseToStart(program string) error {
	const why = "a simulated program cannot start another"
	agent.Refuse("it cannot run " + program + ": " + why)
	return zksimError("zksim: " + why)
}
