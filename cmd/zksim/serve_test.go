package main

import (
	"bufio"
	"context"
	"io"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func executeTo(ctx context.Context, stdout, stderr io.Writer, args ...string) error {
	root := newRootCommand()
	root.SetArgs(args)
	root.SetOut(stdout)
	root.SetErr(stderr)
	return root.ExecuteContext(ctx)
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

func TestServe(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	fixture := tempFile(t, `{"version": 1, "nodes": {"/app/config": "loaded"}}`)
	printed, stdout := io.Pipe()
	var log strings.Builder
	done := make(chan error, 1)
	go func() {
		defer stdout.Close()
		done <- executeTo(ctx, stdout, &log, "serve", "--listen=127.0.0.1:0", "--members=3", "--tick=1s", "--log-level=debug", "--load", fixture)
	}()
	line, err := bufio.NewReader(printed).ReadString('\n')
	if err != nil {
		t.Fatal(<-done)
	}

	addrs := strings.Split(strings.TrimSuffix(line, "\n"), ",")
	for _, addr := range addrs {
		c, err := zkclient.Connect(ctx, []string{addr}, time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		if data, _, err := c.Get("/app/config"); string(data) != "loaded" || c.Status().Timeout != 20*time.Second {
			t.Errorf("%s: %q, %v, with the timeout %v", addr, data, err, c.Status().Timeout)
		}
		c.Close()
	}
	stop()
	if err := <-done; err != nil || len(addrs) != 3 || strings.Count(log.String(), "get /app/config") != 3 {
		t.Errorf("served on %v, ended with %v, and logged:\n%s", addrs, err, &log)
	}
}

func TestServeRefusals(t *testing.T) {
	taken := zkmem.Start(t).Addr()
	_, port, _ := net.SplitHostPort(taken)
	number, _ := strconv.Atoi(port)
	wantRefusals(t, "serve", map[string][]string{
		"--tick must be":         {"--tick=0"},
		"missing unit":           {"--tick=2000"},
		"--members must be":      {"--members=16"},
		"want host:port":         {"--listen=2181"},
		"from 0 to 65533":        {"--listen=127.0.0.1:65535", "--members=3"},
		"address already in use": {"--listen", taken},
		"bind":                   {"--listen=127.0.0.1:" + strconv.Itoa(number-1), "--members=2"},
		"no such file":           {"--listen=127.0.0.1:0", "--load=missing.json"},
		"tree.json: line 2":      {"--listen=127.0.0.1:0", "--load", tempFile(t, "{\n,}")},
		"log-level":              {"--log-level=loud"},
	})
}
