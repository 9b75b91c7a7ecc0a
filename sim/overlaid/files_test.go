//go:build linux || darwin

package overlaid

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"

	"github.com/zksim/zksim/sim"
)

func TestAProcessThatHasDiedChangesNoFile(t *testing.T) {
	root := t.TempDir()
	for name, change := range map[string]func(*os.File) error{
		"write":     func(f *os.File) error { _, err := f.WriteString("new"); return err },
		"write at":  func(f *os.File) error { _, err := f.WriteAt([]byte("new"), 0); return err },
		"raw write": func(f *os.File) error { _, err := syscall.Write(int(f.Fd()), []byte("new")); return err },
		"truncate":  func(f *os.File) error { return f.Truncate(0) },
		"rewrite":   func(f *os.File) error { return os.WriteFile(f.Name(), nil, 0o600) },
		"remove":    func(f *os.File) error { return os.RemoveAll(f.Name()) },
		"rename":    func(f *os.File) error { return os.Rename(f.Name(), f.Name()+".old") },
		"command":   func(f *os.File) error { return exec.Command("/bin/rm", f.Name()).Run() },
	} {
		for _, end := range []string{"crash", "exit", "the run's end"} {
			t.Run(name+" after "+end, func(t *testing.T) {
				path, deaths := filepath.Join(root, "state"), 0
				sim.Check(t, func(w *sim.World) {
					var file *os.File
					isRunning := false
					w.Go("a", func(p *sim.Process) (err error) {
						if file, err = os.Create(path); err != nil {
							return err
						}
						_, _ = file.WriteString("old")
						isRunning = true
						go func() {
							defer func() { isRunning, _ = false, change(file) }()
							select {}
						}()
						call(p)
						if end == "exit" {
							os.Exit(0)
						}
						return nil
					})
					w.Finally(func() error {
						if file == nil || isRunning {
							return nil
						}
						deaths++
						text, _ := os.ReadFile(path)
						return bugIf(string(text) != "old" || !errors.Is(file.Close(), os.ErrClosed))
					})
				}, sim.Seed(1), sim.Runs(10), sim.Faults(map[string]int{"crash": 1}[end], sim.Crash))
				text, _ := os.ReadFile(path)
				if endsWell := end == "the run's end"; endsWell != (deaths == 0) || endsWell && string(text) == "old" {
					t.Errorf("after %d deaths the file has %q", deaths, text)
				}
			})
		}
	}
}

func TestAFilesLockEndsWithItsProcess(t *testing.T) {
	var kept []*os.File // from the collector, which would close them
	opens := map[string]func(string) (fd int){
		"os": func(path string) int {
			file, _ := os.Create(path)
			kept = append(kept, file)
			return int(file.Fd())
		},
	}
	if runtime.GOOS == "linux" {
		opens["syscall"] = func(path string) int {
			fd, _ := syscall.Open(path, syscall.O_CREAT|syscall.O_RDWR, 0o600)
			return fd
		}
	}
	for name, open := range opens {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "LOCK") // The next run needs it too.
			sim.Check(t, func(w *sim.World) {
				lives := 0
				w.Service("a", func(p *sim.Process) error {
					lives++
					fd := open(path)
					call(p)
					return syscall.Flock(fd, syscall.LOCK_EX|syscall.LOCK_NB)
				})
				w.Sometimes("it starts again", func() bool { return lives > 1 })
			}, sim.Seed(1), sim.Runs(30), sim.Faults(2, sim.Crash))
		})
	}
}
