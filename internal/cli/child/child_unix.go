//go:build unix

package child

import (
	"os"
	"syscall"
)

// statusSignalled, plus a signal's number, is the status that a shell gives for a command which that signal ended.
const statusSignalled = 128

// Signals are those that a wrapper passes on to its command.
var Signals = []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1, syscall.SIGUSR2}

func attributes(interactive bool) *syscall.SysProcAttr {
	attr := &syscall.SysProcAttr{Setpgid: !interactive}
	dieWithParent(attr)
	return attr
}

// pass signals the command's group, or the command if it has none of its own. That fails only if nobody is left.
func pass(p *os.Process, interactive bool, sig os.Signal) {
	if !interactive {
		_ = syscall.Kill(-p.Pid, sig.(syscall.Signal))
	}
	if interactive || sig == os.Kill { // To be sure of a kill, since the command may have left its group.
		_ = p.Signal(sig)
	}
}

func statusOf(state *os.ProcessState) int {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return statusSignalled + int(status.Signal())
	}
	return state.ExitCode()
}
