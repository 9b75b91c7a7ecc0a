//go:build !race

package compat_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/realzk"
)

const (
	tick     = time.Second
	patience = 2 * time.Minute
)

var kazoo = filepath.Join(realzk.PythonPath, "kazoo")

var quickJava = []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Dorg.slf4j.simpleLogger.defaultLogLevel=off"}

func java(t *testing.T, args ...string) *program {
	return start(t, realzk.Java, slices.Concat(quickJava, []string{"-cp", realzk.ClassPath}, args)...)
}

func python(t *testing.T, args ...string) *program {
	return start(t, "env", append([]string{"PYTHONPATH=" + realzk.PythonPath, "python3"}, args...)...)
}

// Each client runs on a real server too, which shows that it expects the right things.
func onBothServers(t *testing.T, needs []string, test func(t *testing.T, addr string)) {
	realzk.Require(t, needs...)
	t.Parallel()
	t.Run("zksim", func(t *testing.T) { test(t, serve(t)) })
	t.Run("real", func(t *testing.T) { test(t, realzk.Start(t, realzk.Tick(tick)).Addrs()[0]) })
}

func build(t testing.TB) (binary string) {
	binary = filepath.Join(t.TempDir(), "zksim")
	if output, err := exec.Command("go", "build", "-o", binary, "github.com/zksim/zksim/cmd/zksim").CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return binary
}

func serve(t *testing.T, flags ...string) (addr string) {
	return start(t, build(t), append([]string{"serve", "--listen", "127.0.0.1:0", "--tick", tick.String(), "--log-level", "error"}, flags...)...).expect(":")
}

// program is a running process to talk to.
type program struct {
	t      *testing.T
	input  io.WriteCloser
	output *bufio.Scanner
}

func start(t *testing.T, name string, args ...string) *program {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	cmd := exec.CommandContext(ctx, name, args...)
	input, inputErr := cmd.StdinPipe()
	output, outputErr := cmd.StdoutPipe()
	cmd.Stderr = cmd.Stdout
	if err := cmp.Or(inputErr, outputErr, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		cancel()
		_ = cmd.Wait() // It reports the kill.
	})
	return &program{t, input, bufio.NewScanner(output)}
}

// expect returns the next line that contains text.
func (p *program) expect(text string) string {
	p.t.Helper()
	var skipped []string
	for p.output.Scan() {
		if strings.Contains(p.output.Text(), text) {
			return p.output.Text()
		}
		skipped = append(skipped, p.output.Text())
	}
	p.t.Fatalf("no line has %q:\n%s", text, strings.Join(skipped, "\n"))
	return ""
}

func (p *program) run(command string, expected ...string) {
	p.t.Helper()
	fmt.Fprintln(p.input, command)
	for _, text := range expected {
		p.expect(text)
	}
}

func TestZkCli(t *testing.T) {
	onBothServers(t, []string{realzk.Java, realzk.Jar}, func(t *testing.T, addr string) {
		const shell = "org.apache.zookeeper.ZooKeeperMain"
		a, b := java(t, shell, "-server", addr), java(t, shell, "-server", addr)
		a.run("create /app v0", "Created /app")
		a.run("create -s /app/job- work", "Created /app/job-0000000000")
		a.run("create -c /app/box", "Created /app/box")
		a.run("create -t 3600000 /app/ttl", "Created /app/ttl")
		b.run("ls /app", "[box, job-0000000000, ttl]")

		b.run("get -w /app", "v0")
		a.run("set -s -v 0 /app v1", "dataVersion = 1")
		b.expect("type:NodeDataChanged path:/app")
		a.run("set -v 0 /app v2", "version No is not valid")

		a.run("addauth digest alice:secret")
		a.run("whoami", "digest: alice")
		a.run("create /private x auth::cdrwa", "Created /private")
		b.run("get /private", "Insufficient permission")

		a.run("create -e /lock a", "Created /lock")
		b.run("create -e /lock b", "Node already exists")
		b.run("stat -w /lock", "numChildren = 0")
		a.run("quit")
		b.expect("type:NodeDeleted path:/lock")
		b.run("create -e /lock b", "Created /lock")

		b.run("addWatch /app/box")
		b.run("deleteall /app", "type:NodeDeleted path:/app/box")
		b.run("ls /", "[lock, private, zookeeper]")
	})
}

func TestKazoo(t *testing.T) {
	onBothServers(t, []string{kazoo}, func(t *testing.T, addr string) {
		python(t, "testdata/kazoo_work.py", addr).expect("all is well")
	})
}

func TestCurator(t *testing.T) {
	onBothServers(t, []string{realzk.Java, realzk.Jar}, func(t *testing.T, addr string) {
		java(t, "testdata/CuratorWork.java", addr).expect("all is well")
	})
}
