package synctest

import _ "unsafe"

// The runtime's zksim_program.go describes these.

//go:linkname InProgram
func InProgram() bool

//go:linkname BeginProgram
func BeginProgram(scheduler func(), print func([]byte), exit func(int))

//go:linkname SetNow
func SetNow(now int64)

//go:linkname FirstTimer
func FirstTimer() (at, fired int64)

//go:linkname Settle
func Settle()

//go:linkname Returns
func Returns(room []uintptr) []uintptr

//go:linkname Frames
//go:noescape
func Frames(pc uintptr, yield func(function, file string, line int))

//go:linkname StackBounds
func StackBounds() (low, high uintptr)

//go:linkname Halt
func Halt(status int)

//go:linkname Transfer
//go:noescape
func Transfer(fd int32, data []byte, writes bool) int

//go:linkname RunsPrograms
func RunsPrograms()

//go:linkname HasPrograms
func HasPrograms() bool
