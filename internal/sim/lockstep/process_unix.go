//go:build linux || darwin

package lockstep

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
)

// process is used within a run, and so makes plain system calls: they keep the baton, and wait on no poller.
type process struct {
	pid, socket int
	hasEnded    atomic.Bool
}

func spawn(binary string, args, env []string, home *workshop) (*process, error) {
	syscall.ForkLock.RLock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, os.NewSyscallError("socketpair", err)
	}
	defer syscall.Close(ends[1])
	p := &process{socket: ends[0]}
	if err = syscall.SetsockoptTimeval(p.socket, syscall.SOL_SOCKET, syscall.SO_RCVTIMEO, new(syscall.NsecToTimeval(int64(tick)))); err == nil {
		p.pid, err = syscall.ForkExec(binary, args, &syscall.ProcAttr{
			Dir: home.trees, Env: env, Files: []uintptr{home.null, home.null, home.null, uintptr(ends[1])},
			Sys: &syscall.SysProcAttr{Setpgid: true, Pgid: home.janitor.Process.Pid},
		})
	}
	if err != nil {
		syscall.Close(p.socket)
		return nil, os.NewSyscallError("exec", err)
	}
	return p, nil
}

func (p *process) read(b []byte) (int, error) {
	for {
		switch n, err := syscall.Read(p.socket, b); {
		case n > 0:
			return n, nil
		case errors.Is(err, syscall.EAGAIN):
			return 0, errNoAnswerYet
		case !errors.Is(err, syscall.EINTR):
			return 0, io.EOF
		}
	}
}

// write leaves it to the next read to find that the process has ended.
func (p *process) write(b []byte) {
	for len(b) > 0 {
		n, err := syscall.Write(p.socket, b)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		b = b[max(n, 0):]
	}
}

func (p *process) quit() { _ = syscall.Kill(p.pid, syscall.SIGQUIT) }

// end returns once the system has freed the process's files and locks. The status is negative after a signal. Only one call has any effect.
func (p *process) end() (status int) {
	if p.hasEnded.Swap(true) {
		return -1
	}
	defer syscall.Close(p.socket)
	_ = syscall.Kill(p.pid, syscall.SIGKILL)
	var ending syscall.WaitStatus
	for {
		if _, err := syscall.Wait4(p.pid, &ending, 0, nil); !errors.Is(err, syscall.EINTR) {
			return ending.ExitStatus()
		}
	}
}

// newJanitor leads the process group of all children. Its input ends with this process, however that ends.
func newJanitor(dirs ...string) *exec.Cmd {
	const script = `read _; chmod -R u+rwx "$@"; rm -rf "$@"; kill -KILL 0`
	janitor := exec.Command("/bin/sh", append([]string{"-c", script, "zksim-janitor"}, dirs...)...)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return janitor
}
