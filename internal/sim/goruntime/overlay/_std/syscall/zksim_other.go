//go:build !linux && !darwin

package syscall

import "unsafe"

// Here a process has no files of its own.

func ZksimOpened(int, func() error)          {}
func ZksimCloses(int)                        {}
func ZksimReleaseFiles(unsafe.Pointer, bool) {}
