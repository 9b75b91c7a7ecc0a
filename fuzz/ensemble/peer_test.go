package ensemble

import (
	"archive/zip"
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
)

const (
	firstRelease = "5518648"
	moduleRoot   = "../.."
	peerSource   = "fuzz/ensemble/testdata/peer"
)

// releases are the commits whose node layouts running processes depend on.
var releases = []string{firstRelease, "4e7e04d"}

// checkOutRelease returns a directory with the release and the peer's source in it.
func checkOutRelease(t *testing.T, release string) string {
	lookErr := exec.Command("git", "-C", moduleRoot, "cat-file", "-e", release+"^{commit}").Run()
	if lookErr != nil && os.Getenv("CI") == "true" {
		t.Fatalf("CI needs the git history with commit %s: %v", release, lookErr)
	} else if lookErr != nil {
		t.Skipf("there is no git history with commit %s", release)
	}
	archive := run(t, moduleRoot, "git", "archive", "--format=zip", "-0", release)
	files, err := zip.NewReader(bytes.NewReader(archive), int64(len(archive)))
	check(t, err)
	dir := t.TempDir()
	check(t, os.CopyFS(dir, files))
	check(t, os.RemoveAll(filepath.Join(dir, peerSource)))
	check(t, os.CopyFS(filepath.Join(dir, peerSource), os.DirFS(filepath.Join(moduleRoot, peerSource))))
	if release == firstRelease {
		check(t, os.Remove(filepath.Join(dir, peerSource, "shards.go")))
	}
	return dir
}

// buildPeer builds the peer against the module in dir, and returns the program's path.
func buildPeer(t *testing.T, dir string) string {
	program := filepath.Join(t.TempDir(), "peer")
	run(t, dir, "go", "build", "-buildvcs=false", "-o", program, "./"+peerSource)
	return program
}

func run(t *testing.T, dir, program string, args ...string) []byte {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	cmd.Dir, cmd.Stderr = dir, t.Output()
	output, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v", cmd, err)
	}
	return output
}

// peer is a running testdata/peer.
type peer struct {
	t       *testing.T
	server  *zkmem.Server
	session int64
	input   io.Writer
	answers chan string
}

func startPeer(t *testing.T, program string, server *zkmem.Server) *peer {
	cmd := exec.CommandContext(t.Context(), program, server.Addr())
	cmd.Stderr = t.Output()
	input, err := cmd.StdinPipe()
	check(t, err)
	output, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // The end of the test's context has killed it.

	p := &peer{t: t, server: server, input: input, answers: make(chan string, 1)}
	go func() {
		defer close(p.answers)
		for lines := bufio.NewScanner(output); lines.Scan(); {
			p.answers <- lines.Text()
		}
	}()
	p.session, err = strconv.ParseInt(p.answer(), 10, 64)
	check(t, err)
	return p
}

func (p *peer) send(verb, path, argument string) {
	_, err := fmt.Fprintln(p.input, verb, path, argument)
	check(p.t, err)
}

// blocks stands for an answer that has not come.
const blocks = "blocks"

func (p *peer) answer() string { return p.answerWithin(patience) }

func (p *peer) answerWithin(limit time.Duration) string {
	select {
	case answer, running := <-p.answers:
		if !running {
			return "exits"
		}
		return answer
	case <-time.After(limit):
		return blocks
	}
}

// answerUnlessBlocked takes the peer for blocked once it has set a watch and then kept quiet for a moment.
func (p *peer) answerUnlessBlocked() string {
	const moment = 100 * time.Millisecond
	for start := time.Now(); time.Since(start) < patience; {
		watching := slices.ContainsFunc(p.server.Watches(""), func(w zkmem.Watch) bool { return w.Session == p.session })
		if answer := p.answerWithin(moment); answer != blocks || watching {
			return answer
		}
	}
	return "blocks with no watch"
}
