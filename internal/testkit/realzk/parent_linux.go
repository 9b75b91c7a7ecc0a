package realzk

import "syscall"

// diesWithParent covers a test binary that panics, times out or is killed.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
