//go:build !race

package compat_test

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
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

// binDir gets the zksim that all the tests share.
var binDir string

func TestMain(m *testing.M) {
	var err error
	binDir, err = os.MkdirTemp("", "zksim-compat")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(binDir)
	m.Run()
}

var buildOnce = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", "-o", binDir, "github.com/zksim/zksim/cmd/zksim").CombinedOutput()
})

func build(t testing.TB) (binary string) {
	if output, err := buildOnce(); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	return filepath.Join(binDir, "zksim")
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
