// Package child runs commands so that nothing they start outlives them.
package child

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"sync"
)

// The statuses that a shell gives for a command that it cannot start.
const (
	statusNotExecutable = 126
	statusNotFound      = 127
)

// Command is what to run.
type Command struct {
	Args []string
	// Env is added to this process's. No other running command may have its last entry, which marks this one's descendants.
	Env   []string
	Stdin io.Reader // nil for none
	// Stdout and Stderr are files, so that Run need not wait for a descendant that keeps one open.
	Stdout, Stderr *os.File
	// Signals are passed on. It may be nil.
	Signals <-chan os.Signal
	// Interactive leaves the command in this process's group, where it can use the terminal.
	Interactive bool
}

// Supervisor runs commands. A process may have one at a time, and may start no child in another way meanwhile.
type Supervisor struct {
	mu      sync.Mutex
	running map[int]bool // by pid
	orphans *reaper
}

// NewSupervisor makes this process adopt its commands' orphans, where the system allows that, until Close.
func NewSupervisor() *Supervisor {
	s := &Supervisor{running: make(map[int]bool)}
	s.orphans = startReaper(&s.mu, s.running)
	return s
}

// Close follows the last Run.
func (s *Supervisor) Close() { s.orphans.close() }

// Run returns the exit status, as a shell would give it, once the command and all that it started have
// ended. It kills the command when ctx ends. An error means that the command did not start.
func (s *Supervisor) Run(ctx context.Context, c Command) (status int, err error) {
	runtime.LockOSThread() // Linux takes the end of this thread for the death of the parent.
	defer runtime.UnlockOSThread()
	cmd := exec.Command(c.Args[0], c.Args[1:]...)
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), c.Env...), attributes(c.Interactive)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	switch err := s.start(cmd); {
	case errors.Is(err, exec.ErrNotFound), errors.Is(err, fs.ErrNotExist):
		return statusNotFound, err
	case err != nil:
		return statusNotExecutable, err
	}
	s.wait(ctx, cmd, c)
	s.cleanUp(cmd.Process, c)
	return statusOf(cmd.ProcessState), nil
}

// wait passes signals on until cmd has ended.
func (s *Supervisor) wait(ctx context.Context, cmd *exec.Cmd, c Command) {
	w := newWitness(s)
	if c.Interactive {
		w.start()
	}
	ended := make(chan struct{})
	go func() {
		_ = cmd.Wait() // ProcessState has the result.
		close(ended)
	}()
	for stop := ctx.Done(); ; {
		select {
		case sig := <-c.Signals:
			if !c.Interactive || !w.saw(sig) {
				pass(cmd.Process, c.Interactive, sig)
			}
		case <-stop:
			pass(cmd.Process, c.Interactive, os.Kill)
			stop = nil
		case <-ended:
			w.stop()
			return
		}
	}
}

func (s *Supervisor) start(cmd *exec.Cmd) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := cmd.Start()
	if err == nil {
		s.running[cmd.Process.Pid] = true
	}
	return err
}

func (s *Supervisor) forget(p *os.Process) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.running, p.Pid)
}

func (s *Supervisor) cleanUp(p *os.Process, c Command) {
	pass(p, c.Interactive, os.Kill)
	s.forget(p)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orphans.kill(p.Pid, c.Env[len(c.Env)-1])
}
