//go:build linux || darwin

package lockstep

import (
	"errors"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"

	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// process is used within a run, and so makes plain system calls: they keep the baton, and wait on no poller.
type process struct {
	pid, to, from int
	processor     processor
	hasEnded      atomic.Bool
}

// spawn uses pipes. A socket would wake each side twice in a turn.
func spawn(binary string, args, env []string, home *workshop, isAlone bool) (_ *process, err error) {
	down, up := [2]int{-1, -1}, [2]int{-1, -1}
	err = errors.Join(openPipe(&down), openPipe(&up))
	defer syscall.Close(down[0])
	defer syscall.Close(up[1])
	p := &process{to: down[1], from: up[0], processor: processor{isKept: isAlone}}
	if err == nil {
		p.processor.bring()
		p.processor.await(func() {
			p.pid, err = syscall.ForkExec(binary, args, &syscall.ProcAttr{
				Dir: home.trees, Env: env,
				Files: []uintptr{home.null, home.null, home.null, record.FromSimulator: uintptr(down[0]), record.ToSimulator: uintptr(up[1])},
				Sys:   &syscall.SysProcAttr{Setpgid: true, Pgid: home.janitor.Process.Pid},
			})
		})
		p.processor.pid = p.pid
	}
	if err != nil {
		p.closePipes()
		return nil, err
	}
	return p, nil
}

func openPipe(ends *[2]int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err := syscall.Pipe(ends[:])
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return os.NewSyscallError("pipe", err)
}

func (p *process) closePipes() {
	syscall.Close(p.to)
	syscall.Close(p.from)
}

// read returns zero once the process has ended.
func (p *process) read(b []byte) (n int) {
	for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
		p.processor.await(func() { n, err = syscall.Read(p.from, b) })
	}
	return max(n, 0)
}

// write leaves it to the next read to find that the process has ended.
func (p *process) write(b []byte) {
	p.processor.bring()
	for len(b) > 0 {
		n, err := syscall.Write(p.to, b)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return
		}
		b = b[max(n, 0):]
	}
}

func (p *process) quit() { _ = syscall.Kill(p.pid, syscall.SIGQUIT) }

func (p *process) kill() { _ = syscall.Kill(p.pid, syscall.SIGKILL) }

// end returns once the system has freed the process's files and locks. The status is negative after a signal. Only one call has any effect.
func (p *process) end() (status int) {
	if p.hasEnded.Swap(true) {
		return -1
	}
	defer p.closePipes()
	p.kill()
	var ending syscall.WaitStatus
	for err := error(syscall.EINTR); errors.Is(err, syscall.EINTR); {
		p.processor.await(func() { _, err = syscall.Wait4(p.pid, &ending, 0, nil) })
	}
	return ending.ExitStatus()
}

// newJanitor leads the process group of all children. Its input ends with this process, however that ends.
func newJanitor(dirs ...string) *exec.Cmd {
	const script = `read _; chmod -R u+rwx "$@"; rm -rf "$@"; kill -KILL 0`
	janitor := exec.Command("/bin/sh", append([]string{"-c", script, "zksim-janitor"}, dirs...)...)
	janitor.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return janitor
}
