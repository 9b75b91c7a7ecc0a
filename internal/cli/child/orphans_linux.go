package child

import (
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
)

func dieWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGKILL }

// reaper takes the place of init for the commands' descendants, so that even a daemon can be found.
type reaper struct {
	commands  map[int]bool
	inherited []int // children from before, such as those of a shell that became this process
	exits     chan os.Signal
}

// startReaper reads commands under mu.
func startReaper(mu *sync.Mutex, commands map[int]bool) *reaper {
	r := &reaper{commands: commands, inherited: children(), exits: make(chan os.Signal, 1)}
	setSubreaper(1)
	signal.Notify(r.exits, syscall.SIGCHLD)
	go func() {
		for range r.exits {
			mu.Lock()
			for _, pid := range r.list() { // A script that waits for its daemon to end would wait for ever on a zombie.
				_, _ = syscall.Wait4(pid, nil, syscall.WNOHANG, nil)
			}
			mu.Unlock()
		}
	}()
	return r
}

func setSubreaper(on uintptr) {
	const setChildSubreaper = 36
	_, _, _ = syscall.RawSyscall(syscall.SYS_PRCTL, setChildSubreaper, on, 0) // Linux has had it since 3.4.
}

func (r *reaper) close() {
	signal.Stop(r.exits)
	close(r.exits)
	setSubreaper(0)
}

func children() (pids []int) {
	lists, _ := filepath.Glob("/proc/self/task/*/children") // The pattern is valid.
	for _, list := range lists {
		text, _ := os.ReadFile(list) // Its thread may have ended.
		for field := range strings.FieldsSeq(string(text)) {
			pid, _ := strconv.Atoi(field)
			pids = append(pids, pid)
		}
	}
	return pids
}

func (r *reaper) list() []int {
	return slices.DeleteFunc(children(), func(pid int) bool { return r.commands[pid] || slices.Contains(r.inherited, pid) })
}

// kill ends the orphans that have a command's group or mark, or all once no command runs. The death of one may bring more.
func (r *reaper) kill(group int, mark string) {
	for killed := true; killed; {
		killed = false
		for _, pid := range r.list() {
			isOurs := len(r.commands) == 0 || belongs(pid, group, mark)
			if isOurs && syscall.Kill(pid, syscall.SIGKILL) == nil {
				_, _ = syscall.Wait4(pid, nil, 0, nil) // If it is interrupted, the next round finds it again.
				killed = true
			}
		}
	}
}

func belongs(pid, group int, mark string) bool {
	own, _ := syscall.Getpgid(pid)
	environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return own == group || slices.Contains(strings.Split(string(environment), "\x00"), mark)
}
