package ensemble

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
)

// These tell the test binary to be the holder, and where.
const holderServer, holderPath = "ZKSIM_HOLDER_SERVER", "ZKSIM_HOLDER_PATH"

// checkThenWrite is the child. A byte of input stands for the time between its check and its write.
func checkThenWrite(t *testing.T) {
	client := connect(t, []string{os.Getenv(holderServer)}, 2*shortSession)
	hold, err := recipes.NewMutex(client, os.Getenv(holderPath)).Lock(patient(t))
	check(t, err)
	check(t, hold.Context().Err())
	fmt.Println("checked")
	go func() {
		for range time.Tick(pollInterval) {
			fmt.Println("timer")
		}
	}()
	_, err = os.Stdin.Read(make([]byte, 1))
	check(t, err)
	fmt.Println("old holder writes")
	<-patient(t).Done() // The parent kills it first.
}

// suspend returns once every thread of a child has stopped.
func suspend(t *testing.T, child *os.Process) {
	check(t, child.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(child.Pid, &status, syscall.WUNTRACED, nil)
	check(t, err)
	if !status.Stopped() {
		t.Fatalf("the child has ended, with status %d", status)
	}
}

func TestTwinStoppedHolderWritesAfterItsSuccessor(t *testing.T) {
	if os.Getenv(holderServer) != "" {
		checkThenWrite(t)
		return
	}
	members := twinCluster.Get(t).Addrs()
	onRealServers(t, func(s *stage) {
		shared, err := os.OpenFile(filepath.Join(t.TempDir(), "shared"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
		check(t, err)
		defer shared.Close()
		after := func(line string) string {
			text, err := os.ReadFile(shared.Name())
			check(t, err)
			_, rest, _ := strings.Cut(string(text), line+"\n")
			return rest
		}

		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), holderServer+"="+members[s.leader], holderPath+"="+s.root)
		child.Stdout, child.SysProcAttr = shared, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		input, err := child.StdinPipe()
		check(t, err)
		check(t, child.Start())
		defer func() {
			_ = child.Process.Kill()
			_ = child.Wait() // Its error is the kill.
		}()
		s.await("the child's check, and its timer", func() bool { return after("checked") != "" })

		suspend(t, child.Process)
		fmt.Fprintln(shared, "stopped")
		fmt.Fprintln(input) // Now only the signal holds it back.
		_, err = recipes.NewMutex(connect(t, members, longSession), s.root).Lock(patient(t))
		check(t, err)
		fmt.Fprintln(shared, "new holder writes")
		if got := after("stopped"); got != "new holder writes\n" {
			t.Fatalf("while the child was stopped, the file got:\n%s", got)
		}

		check(t, child.Process.Signal(syscall.SIGCONT))
		s.await("the stale write, and the timer", func() bool {
			rest := after("new holder writes")
			return strings.Contains(rest, "old holder writes") && strings.Contains(rest, "timer")
		})
	})
}
