//go:build !unix

package child

import (
	"os"
	"syscall"
)

// Signals are those that a wrapper must outlast.
var Signals = []os.Signal{os.Interrupt}

func attributes(bool) *syscall.SysProcAttr { return nil }

// pass leaves an interrupt to the console, which sends it to every process.
func pass(p *os.Process, _ bool, sig os.Signal) {
	if sig == os.Kill {
		_ = p.Kill() // It fails only if the command has ended.
	}
}

func statusOf(state *os.ProcessState) int { return state.ExitCode() }

// witness is not needed here, since pass sends no signal that the console does.
type witness struct{}

func newWitness(*Supervisor) *witness { return new(witness) }

func (*witness) start() {}

func (*witness) saw(os.Signal) bool { return false }

func (*witness) stop() {}
