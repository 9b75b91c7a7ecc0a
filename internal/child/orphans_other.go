//go:build !linux

package child

import (
	"sync"
	"syscall"
)

// orphanage does nothing here, so a process that leaves its command's group is out of reach.
type orphanage struct{}

func adoptOrphans(*sync.Mutex, map[int]bool) *orphanage { return nil }

func (*orphanage) kill(int, string) {}

func (*orphanage) close() {}

func dieWithParent(*syscall.SysProcAttr) {}
