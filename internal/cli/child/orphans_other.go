//go:build !linux

package child

import (
	"sync"
	"syscall"
)

// reaper does nothing here, so a process that leaves its command's group is out of reach.
type reaper struct{}

func startReaper(*sync.Mutex, map[int]bool) *reaper { return nil }

func (*reaper) kill(int, string) {}

func (*reaper) close() {}

func dieWithParent(*syscall.SysProcAttr) {}
