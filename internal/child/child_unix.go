//go:build unix

package child

import (
	"os"
	"syscall"
)

// Signals are those that a wrapper passes on to its command.
var Signals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

func attributes(interactive bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: !interactive}
	dieWithParent(attr)
	return attr
}

// pass signals the command's group, if it has one. That fails only if nobody is left.
func pass(p *os.Process, interactive bool, sig os.Signal) {
	switch {
	case !interactive:
		_ = syscall.Kill(-p.Pid, sig.(syscall.Signal))
		if sig == os.Kill {
			_ = p.Kill() // It may have left its group.
		}
	case sig != syscall.SIGINT && sig != syscall.SIGQUIT: // The terminal has sent those itself.
		_ = p.Signal(sig)
	}
}

func statusOf(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return state.ExitCode()
}
