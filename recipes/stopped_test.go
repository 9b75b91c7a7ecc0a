//go:build unix

package recipes_test

import (
	"bufio"
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const stoppedHolderVariable = "STOPPED_HOLDER_SERVER"

// holdAndStop runs in a process of its own.
func holdAndStop(t *testing.T, server string) {
	c := got(zkclient.Connect(t.Context(), []string{server}, time.Second)).must(t)
	hold := mutex.hold(t, c)
	fmt.Println("holds")
	stopped := time.Now()
	wantErr(t, syscall.Kill(os.Getpid(), syscall.SIGSTOP), nil)
	for time.Since(stopped) < 900*time.Millisecond { //nolint:revive // The signal may be late, and a wait would let timers run.
	}
	wantErr(t, context.Cause(hold.Context()), zkclient.ErrLeaseLapsed)
}

func TestAHolderThatWasStoppedSeesTheLapseAtOnce(t *testing.T) {
	if server := os.Getenv(stoppedHolderVariable); server != "" {
		holdAndStop(t, server)
		return
	}
	t.Parallel()
	srv := zkmem.Start(t, zkmem.Tick(100*time.Millisecond))
	holder := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	holder.Env = append(os.Environ(), stoppedHolderVariable+"="+srv.Addr(), "GOMAXPROCS=1")
	output := bufio.NewReader(got(holder.StdoutPipe()).must(t))
	wantErr(t, holder.Start(), nil)
	wantEqual(t, "the holder says", got(output.ReadString('\n')).must(t), "holds\n")

	got(recipes.NewMutex(srv.Connect(), "/lock").Lock(t.Context())).must(t)
	go func() { // On a busy machine the holder may not have stopped yet.
		for holder.Process.Signal(syscall.SIGCONT) == nil {
			time.Sleep(100 * time.Millisecond)
		}
	}()
	verdict, _ := output.ReadString(0)
	if err := holder.Wait(); err != nil {
		t.Errorf("%v: %s", err, verdict)
	}
}
