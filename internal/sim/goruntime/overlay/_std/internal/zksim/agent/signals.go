package agent

// Disposition is what a signal does.
type Disposition uint8

const (
	Default Disposition = iota
	Caught
	Ignored
)

// These have the same numbers on Linux and macOS.
const sigHup, sigInt, sigQuit, sigAbrt, sigKill, sigTerm = 1, 2, 3, 6, 9, 15

var (
	// Dispositions are set by package os/signal.
	Dispositions [65]Disposition
	caught       []int
	catcher      chan struct{} // of the goroutine that waits in NextSignal
)

// Raise does with a signal what Go's runtime would.
func Raise(signal int) {
	switch {
	case signal <= 0 || signal >= len(Dispositions):
	case signal == sigKill:
		Exit(128 + signal)
	case Dispositions[signal] == Ignored:
	case Dispositions[signal] == Caught:
		caught = append(caught, signal)
		if woken := catcher; woken != nil {
			catcher = nil
			close(woken)
		}
	case signal == sigHup, signal == sigInt, signal == sigTerm:
		Exit(128 + signal)
	case signal == sigQuit, signal == sigAbrt:
		Exit(2)
	}
}

// NextSignal waits for one that is caught.
func NextSignal() int {
	for len(caught) == 0 {
		woken := make(chan struct{})
		catcher = woken
		<-woken
	}
	signal := caught[0]
	caught = caught[1:]
	return signal
}
