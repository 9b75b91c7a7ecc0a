package main

import (
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/server/port"
)

func executeTo(ctx context.Context, stdout, stderr io.Writer, args ...string) error {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return execute(ctx, root)
}

func tempFile(t *testing.T, text string) string {
	name := filepath.Join(t.TempDir(), "tree.json")
	if err := os.WriteFile(name, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return name
}

func wantRefusals(t *testing.T, command string, causes map[string][]string) {
	for cause, args := range causes {
		var stdout strings.Builder
		err := executeTo(t.Context(), &stdout, io.Discard, append([]string{command}, args...)...)
		if err == nil || !strings.Contains(err.Error(), cause) || stdout.Len() > 0 {
			t.Errorf("%v: got %v and the output %q, want %q", args, err, &stdout, cause)
		}
	}
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantTexts(t *testing.T, output string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if !strings.Contains(output, text) {
			t.Errorf("no %q in:\n%s", text, output)
		}
	}
}

func wantLines(t *testing.T, output string, starts ...string) {
	t.Helper()
	for _, start := range starts {
		if !strings.Contains(output, "\n"+start) {
			t.Errorf("no line starts with %q:\n%s", start, output)
		}
	}
}

// freePort stays reserved, so that no other program is given it before the test listens there.
func freePort(t *testing.T) int {
	reserved, err := port.Reserve(anyPort)
	noError(t, err)
	t.Cleanup(reserved.Release)
	ln, err := reserved.Listen()
	noError(t, err)
	defer ln.Close()
	return ln.Addr().(*net.TCPAddr).Port
}

// withEnoughTime is for a command that waits out a time limit, in which it must also get something done.
// It doubles the limit until that is so: the wait is short, and a busy machine only makes it longer.
func withEnoughTime(t *testing.T, try func(limit time.Duration) error) {
	t.Helper()
	var err error
	for limit := 125 * time.Millisecond; limit < time.Minute; limit *= 2 {
		err = try(limit)
		if err == nil {
			return
		}
	}
	t.Fatal(err)
}
