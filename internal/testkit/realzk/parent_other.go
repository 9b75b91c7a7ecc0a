//go:build !linux

package realzk

import "syscall"

func diesWithParent() *syscall.SysProcAttr { return nil }
