//go:build unix

package child

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// witness tells a signal that was sent to this process alone from one that went to its whole group,
// as Ctrl-C does. An interactive command is in that group, and must not get the second kind twice.
// Go does not say who sent a signal, so the witness is an idle shell in the group, which such a signal ends.
type witness struct {
	supervisor *Supervisor
	shell      *exec.Cmd // nil unless it runs
	input      io.Closer
	// seen has the statuses with which shells have ended, since this process may get signals in another order.
	seen map[int]bool
}

func newWitness(s *Supervisor) *witness { return &witness{supervisor: s, seen: make(map[int]bool)} }

// start leaves w idle if it fails, and every signal is then passed on.
func (w *witness) start() {
	shell := exec.Command("/bin/sh", "-c", `trap "exit 131" QUIT; echo; read line`) // The trap spares a core dump.
	input, inputErr := shell.StdinPipe()
	output, outputErr := shell.StdoutPipe()
	if err := errors.Join(inputErr, outputErr); err != nil {
		return
	}
	if err := w.supervisor.start(shell); err != nil {
		return
	}
	_, _ = output.Read(make([]byte, 1)) // The trap is set, or the shell has ended.
	w.shell, w.input = shell, input
}

// saw reports whether sig, which this process has just got, went to the whole group.
func (w *witness) saw(sig os.Signal) bool {
	w.stop() // A signal that is pending takes effect before the shell sees the end of its input.
	w.start()
	status := statusSignalled + int(sig.(syscall.Signal))
	saw := w.seen[status]
	delete(w.seen, status)
	return saw
}

func (w *witness) stop() {
	if w.shell == nil {
		return
	}
	w.input.Close()
	_ = w.shell.Process.Signal(syscall.SIGCONT) // Ctrl-Z may have stopped it.
	_ = w.shell.Wait()                          // ProcessState has the result.
	w.supervisor.forget(w.shell.Process)
	w.seen[statusOf(w.shell.ProcessState)] = true
	w.shell = nil
}
