//go:build unix

package programs

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"os/exec"
	ossignal "os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

func someFiles(t *testing.T) string {
	dir := t.TempDir()
	noError(t, os.CopyFS(dir, fstest.MapFS{
		"a/a/a": {Data: []byte("deep")}, "a/a/b": {}, "a/b": {Data: []byte("file")}, "a/c": {Mode: fs.ModeDir},
		"a/d": {Mode: fs.ModeSymlink, Data: []byte("../b")}, "b/a": {Data: []byte("other")}, "c": {Mode: fs.ModeSymlink, Data: []byte("a/a")},
	}))
	return dir
}

// fingerprint changes with any file under dir.
func fingerprint(t *testing.T, dir string) (text string) {
	noError(t, filepath.Walk(dir, func(name string, info fs.FileInfo, err error) error {
		content, _ := os.ReadFile(name)
		text += fmt.Sprintln(name, info.Mode(), info.ModTime(), info.Sys().(*syscall.Stat_t).Nlink, string(content))
		return err
	}))
	return text
}

func TestFilesBehaveAsRealOnesDoAndTheRealOnesAreSpared(t *testing.T) {
	plain := filepath.Join(t.TempDir(), "fileops")
	if out, err := exec.Command("go", "build", "-o", plain, "./testdata/fileops").CombinedOutput(); err != nil {
		t.Fatal(err, string(out))
	}
	spared := someFiles(t)
	before := fingerprint(t, spared)
	for seed := range inCIOr(300, 40) {
		want, err := exec.Command(plain, strconv.Itoa(seed), someFiles(t)).Output()
		noError(t, err)
		got := outputOf(t, func(w *sim.World) *sim.Program {
			p := w.Program("a", "testdata/fileops", strconv.Itoa(seed), spared)
			p.Setenv("LINGER", "24h")
			return p
		})
		for i, line := range strings.Split(strings.TrimSpace(string(want)), "\n") {
			if got[i] != line {
				t.Fatalf("seed %d, line %d: got %q, want %q", seed, i+1, got[i], line)
			}
		}
		if fingerprint(t, spared) != before {
			t.Fatalf("seed %d has changed a real file", seed)
		}
	}
}

func outputOn(t *testing.T, act, path string) []string {
	return outputOf(t, func(w *sim.World) *sim.Program { return w.Program("a", acts, act, path) })
}

func TestAHardLinkLeadsToNoRealFile(t *testing.T) {
	spared := filepath.Join(t.TempDir(), "spared")
	noError(t, os.WriteFile(spared, []byte("old"), 0o600))
	wantLines(t, outputOn(t, "link", spared), "<nil> <nil>")
	if text, _ := os.ReadFile(spared); string(text) != "old" {
		t.Errorf("the real file has %q", text)
	}
}

func TestOutputGoesWhereItsDescriptorLeads(t *testing.T) {
	wantLines(t, outputOfAct(t, "outputs"), "/dev/fd/2", "app.log", "copied", `"redirected"`)
}

func TestADaemonMayLockItsDirectoryProfileItselfAndDropPrivileges(t *testing.T) {
	dir := t.TempDir()
	noError(t, os.WriteFile(filepath.Join(dir, "data"), nil, 0o600))
	wantLines(t, outputOn(t, "daemonize", dir), "<nil> <nil> <nil>", "[data] <nil>", "<nil>")
}

func TestAProgramCannotReachOut(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	noError(t, err)
	defer listener.Close()
	signals, touched := make(chan os.Signal, 1), filepath.Join(t.TempDir(), "touched")
	ossignal.Notify(signals, syscall.SIGUSR1)
	defer ossignal.Stop(signals)

	f := simtest.MustFail(t, alone("reach-out", strconv.Itoa(os.Getpid()), strconv.Itoa(listener.Addr().(*net.TCPAddr).Port), touched), noFaults)
	wantText(t, f.String(),
		"touch: a simulated program cannot start another  (", "from "+lineOf(t, "exec.Command("), "exec: fork/exec",
		"may signal only itself", "kill: operation not permitted", "it cannot call connect by itself", "connect: operation not permitted",
		"tcp: true", "it cannot open a udp socket", "udp: true")

	own, err := net.Dial("tcp", listener.Addr().String())
	noError(t, err)
	defer own.Close()
	first, err := listener.Accept()
	noError(t, err)
	defer first.Close()
	if _, err := os.Stat(touched); err == nil || len(signals) > 0 || first.RemoteAddr().String() != own.LocalAddr().String() {
		t.Error("it has reached the real machine")
	}
}

// TestSpinsUntilItIsKilled is a part of the next.
func TestSpinsUntilItIsKilled(t *testing.T) {
	if os.Getenv("TO_BE_KILLED") == "" {
		t.Skip()
	}
	report := os.NewFile(3, "report")
	sim.Explore(t, func(w *sim.World) {
		w.Program("a", acts, "count").OnOutput(func(string) {
			w.Program("b", acts, "spin")
			fmt.Fprintln(report, "running")
		})
	})
}

func TestNothingOutlivesASearchThatIsKilled(t *testing.T) {
	// Every process of the search inherits the pipe, so that ends with the last of them.
	lifeline, inherited, err := os.Pipe()
	noError(t, err)
	defer lifeline.Close()
	temp, search := t.TempDir(), exec.Command(os.Args[0], "-test.run=TestSpinsUntilItIsKilled")
	search.Env, search.ExtraFiles = append(os.Environ(), "TO_BE_KILLED=1", "TMPDIR="+temp), []*os.File{inherited, inherited}
	noError(t, search.Start())
	inherited.Close()
	_, err = bufio.NewReader(lifeline).ReadString('\n')
	noError(t, errors.Join(err, search.Process.Kill()))
	_ = search.Wait()

	noError(t, lifeline.SetDeadline(time.Now().Add(time.Minute)))
	_, err = io.ReadAll(lifeline)
	noError(t, err)
	if left, _ := os.ReadDir(temp); len(left) > 0 {
		t.Error("left behind:", left)
	}
}

func TestGoTestNeverCachesAPassOfAProgram(t *testing.T) {
	for range 2 {
		test := exec.Command("go", "test", "-run=TestAWaitOnAPipeIsIdleTime", ".")
		test.Env = append(os.Environ(), "ZKSIM_REBUILT=")
		if out, err := test.CombinedOutput(); err != nil || strings.Contains(string(out), "cached") {
			t.Fatal(err, string(out))
		}
	}
}
