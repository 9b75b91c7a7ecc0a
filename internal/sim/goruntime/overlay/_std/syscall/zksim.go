package syscall

// ZksimFirstFD and those above it stand for a simulation's connections.
const ZksimFirstFD = 1 << 30

// ZksimRead is set by package net.
var ZksimRead func(fd int, p []byte) (int, error)
