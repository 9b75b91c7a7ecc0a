package goruntime

import (
	"syscall"
	"time"
)

// processorTime is what the whole program has used.
func processorTime() time.Duration {
	var born, ended, kernel, user syscall.Filetime
	self, _ := syscall.GetCurrentProcess()
	_ = syscall.GetProcessTimes(self, &born, &ended, &kernel, &user) // It fails only for bad arguments.
	span := func(t syscall.Filetime) time.Duration {
		return 100 * (time.Duration(t.HighDateTime)<<32 + time.Duration(t.LowDateTime))
	}
	return span(kernel) + span(user)
}
