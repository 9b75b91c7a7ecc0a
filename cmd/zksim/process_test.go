//go:build linux

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// TestMain lets the test binary be zksim itself, or one of the workloads of a sweep.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) == 3 && os.Args[1] == "workload":
		runWorkload(os.Args[2])
	case os.Getenv("BE_ZKSIM") != "":
		main()
	default:
		m.Run()
	}
}

// process prepares a command in which the test binary is zksim. It is killed if it hangs.
func process(t *testing.T, name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), "BE_ZKSIM=1", "GORACE=atexit_sleep_ms=0", "SCRATCH="+t.TempDir())
	return cmd
}

func zksim(t *testing.T, args ...string) *exec.Cmd { return process(t, os.Args[0], args...) }

func wantExit(t *testing.T, cmd *exec.Cmd, status int, texts ...string) string {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	if got := cmd.ProcessState.ExitCode(); got != status {
		t.Fatalf("%v: status %d, want %d:\n%s", cmd.Args[1:], got, status, output)
	}
	wantTexts(t, string(output), texts...)
	return string(output)
}

// launch starts cmd, and returns the reader of its output's lines.
func launch(t *testing.T, cmd *exec.Cmd) (next func() string) {
	stdout, err := cmd.StdoutPipe()
	noError(t, err)
	noError(t, cmd.Start())
	lines := bufio.NewScanner(stdout)
	return func() string {
		lines.Scan()
		return lines.Text()
	}
}

func wantGone(t *testing.T, pids string) {
	t.Helper()
	for field := range strings.FieldsSeq(pids) {
		pid, err := strconv.Atoi(field)
		noError(t, err)
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			t.Errorf("process %d is left: %v", pid, err)
		}
	}
}

func TestExecPassesOnStreamsAndTheStatus(t *testing.T) {
	cmd := zksim(t, "exec", "--members=2", "sh", "-c", `cat; echo "$ZKSIM_SERVERS $ZKSIM_CONTROL" >&2; exit 7`)
	cmd.Stdin = strings.NewReader("input\n")
	wantExit(t, cmd, 7, "input\n127.0.0.1:", ",127.0.0.1:", " http://127.0.0.1:")
	wantExit(t, zksim(t, "exec", "--", "sh", "-c", "kill -9 $$"), 137)
	wantExit(t, zksim(t, "exec", "--", "./missing"), 127, "no such file")
	wantExit(t, zksim(t, "exec", "--", tempFile(t, "")), 126, "permission denied")
	wantExit(t, zksim(t, "exec", "--timeout=1ms", "--", "sleep", "1000"), 124, "still running")
	wantExit(t, zksim(t, "exec", "--fault=expire:1:close", "--", "true"), 0, "no request matched")
}

func TestExecPassesOnSignalsAndLeavesNothing(t *testing.T) {
	for name, sig := range map[string]os.Signal{"TERM": syscall.SIGTERM, "INT": syscall.SIGINT, "USR1": syscall.SIGUSR1} {
		cmd := zksim(t, "exec", "--", "sh", "-c", `
			child=$(trap "" `+name+`; sleep 1000 >&- & echo $!)
			daemon=$(env -i setsid sh -c 'sleep 1000 >&- & echo $!')
			trap 'echo first; trap "exit 42" `+name+`; echo ready' `+name+`
			echo $child $daemon
			while :; do sleep 0.01; done`)
		next := launch(t, cmd)
		pids := next()
		noError(t, cmd.Process.Signal(sig))
		got := next() + " " + next()
		noError(t, cmd.Process.Signal(sig))
		_ = cmd.Wait()
		if got != "first ready" || cmd.ProcessState.ExitCode() != 42 {
			t.Errorf("%s: %q, then %v", name, got, cmd.ProcessState)
		}
		wantGone(t, pids)
	}
}

// openTerminal returns the two ends of a pseudo-terminal.
func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	noError(t, err)
	t.Cleanup(func() { keyboard.Close() })
	var unlocked, number int32
	for request, value := range map[uintptr]*int32{syscall.TIOCSPTLCK: &unlocked, syscall.TIOCGPTN: &number} {
		if _, _, errno := syscall.Syscall(syscall.SYS_IOCTL, keyboard.Fd(), request, uintptr(unsafe.Pointer(value))); errno != 0 {
			t.Fatal(errno)
		}
	}
	terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	noError(t, err)
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestOnATerminalEachSignalArrivesOnce(t *testing.T) {
	for sig, key := range map[syscall.Signal]string{syscall.SIGINT: "\x03", syscall.SIGQUIT: "\x1c"} {
		keyboard, terminal := openTerminal(t)
		cmd := zksim(t, "exec", "--", os.Args[0], "workload", "echoes signals")
		cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
		next := launch(t, cmd)
		got := []string{next()}
		for _, send := range []func() error{
			func() error { return cmd.Process.Signal(sig) },
			func() error { _, err := keyboard.WriteString(key); return err },
			func() error { return cmd.Process.Signal(syscall.SIGUSR1) }, // A second copy of sig would come before it.
			func() error { return cmd.Process.Signal(sig) },
		} {
			noError(t, send())
			got = append(got, next())
		}
		noError(t, cmd.Process.Signal(syscall.SIGTERM))
		got = append(got, next())
		_ = cmd.Wait()
		want := []string{"ready", sig.String(), sig.String(), syscall.SIGUSR1.String(), sig.String(), ""}
		if !slices.Equal(got, want) || cmd.ProcessState.ExitCode() != 128+int(syscall.SIGTERM) {
			t.Errorf("%q, then %v", got, cmd.ProcessState)
		}
	}
}

func TestExecReapsADaemonThatEnds(t *testing.T) {
	wantExit(t, zksim(t, "exec", "--", "sh", "-c", `pid=$(sleep 1000 >&- & echo $!); kill $pid; while kill -0 $pid; do sleep 0.01; done`), 0)
}

func TestServeOutlastsAReaderOfItsLogThatStallsOrLeaves(t *testing.T) {
	t.Parallel()
	for _, leaves := range []bool{false, true} {
		cmd := zksim(t, "serve", "--listen=127.0.0.1:0", "--control=:0", "--log-level=debug")
		log, err := cmd.StderrPipe()
		noError(t, err)
		next := launch(t, cmd)
		if leaves {
			log.Close()
		}
		c, err := zkclient.Connect(t.Context(), []string{next()}, time.Minute)
		noError(t, err)
		for range 60 { // More than the pipe and the queue hold.
			_, _, err := c.Exists("/" + strings.Repeat("x", 100_000))
			noError(t, err)
		}
		c.Close()
		response, err := http.Post(next()+"/api/restart", "", nil)
		noError(t, err)
		response.Body.Close()
		noError(t, cmd.Process.Signal(syscall.SIGTERM))
		if err := cmd.Wait(); err != nil || response.StatusCode != http.StatusOK {
			t.Errorf("%s, then %v", response.Status, err)
		}
	}
}

func TestAFullDiskFailsEveryCommand(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	noError(t, err)
	defer full.Close()
	testingT = func() *testing.T { return t }
	token := strings.Fields(newReplayCommand().Example)[2]
	for _, line := range []string{
		"run mutex --runs=3", "run mutex --runs=3 --json", "replay " + token,
		"list", "--help", "--version", "completion bash", "serve --listen=127.0.0.1:0",
	} {
		if err := executeTo(t.Context(), full, io.Discard, strings.Fields(line)...); !errors.Is(err, syscall.ENOSPC) {
			t.Errorf("%s: %v", line, err)
		}
	}
}
