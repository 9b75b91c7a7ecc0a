//go:build !race

package control

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

// browser is one tab of Chromium, driven through its DevTools pipe.
type browser struct {
	t       *testing.T
	to      io.Writer
	from    *bufio.Reader
	session string
	lastID  int
}

func newBrowser(t *testing.T) *browser {
	const chromium = "/usr/bin/chromium"
	realzk.Require(t, chromium)
	profile, err := os.MkdirTemp("", "zksim-chromium")
	noError(t, err)
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--no-proxy-server", "--host-resolver-rules=MAP rebound.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
		"--user-data-dir=" + profile, "--remote-debugging-pipe", "--window-size=1400,1000",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	commands, to, err := os.Pipe()
	noError(t, err)
	from, answers, err := os.Pipe()
	noError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	cmd := exec.CommandContext(ctx, chromium, args...)
	cmd.ExtraFiles = []*os.File{commands, answers}
	noError(t, cmd.Start())
	commands.Close()
	answers.Close()
	t.Cleanup(func() {
		to.Close() // That makes it quit.
		_ = cmd.Wait()
		cancel()
		from.Close()
		os.RemoveAll(profile) // Its helpers may still be writing there, which would fail a t.TempDir.
	})
	b := &browser{t: t, to: to, from: bufio.NewReader(from)}
	target := b.call("Target.createTarget", `{"url": "about:blank"}`).TargetID
	b.session = b.call("Target.attachToTarget", `{"targetId": %q, "flatten": true}`, target).SessionID
	return b
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// answer has the fields of all the methods that are used.
type answer struct {
	TargetID, SessionID string
	Data                []byte
	Result              struct{ Value json.RawMessage }
	ExceptionDetails    json.RawMessage
}

func (b *browser) call(method, params string, args ...any) answer {
	b.t.Helper()
	b.lastID++
	session := ""
	if b.session != "" {
		session = fmt.Sprintf(`"sessionId": %q,`, b.session)
	}
	fmt.Fprintf(b.to, "{%s \"id\": %d, \"method\": %q, \"params\": %s}\x00", session, b.lastID, method, fmt.Sprintf(params, args...))
	for {
		text, err := b.from.ReadBytes(0)
		noError(b.t, err)
		var message struct {
			ID     int
			Result answer
		}
		noError(b.t, json.Unmarshal(text[:len(text)-1], &message))
		if message.ID == b.lastID {
			return message.Result
		}
	}
}

func (b *browser) open(url string) {
	b.t.Helper()
	b.call("Page.navigate", `{"url": %q}`, url)
	b.until(fmt.Sprintf(`location.href === %q && document.readyState === "complete"`, url))
}

const helpers = `const $ = s => document.querySelector(s), text = s => $(s).innerText,
	press = (s, label) => { const b = [...document.querySelectorAll(s + " button")].find(b => b.textContent === label); b?.click(); return b; };`

// until evaluates an expression again and again, until it is true.
func (b *browser) until(expression string) {
	b.t.Helper()
	var last answer
	for start := time.Now(); time.Since(start) < time.Minute; time.Sleep(20 * time.Millisecond) {
		last = b.call("Runtime.evaluate", `{"expression": %q}`, "{"+helpers+"Boolean("+expression+")}")
		if string(last.Result.Value) == "true" {
			return
		}
	}
	page := b.call("Runtime.evaluate", `{"expression": "document.body.innerText.slice(0, 2000)"}`)
	b.t.Fatalf("never true: %s\n%s\n%s", expression, last.ExceptionDetails, page.Result.Value)
}

// screenshot is kept by go test -artifacts.
func (b *browser) screenshot(name string) {
	noError(b.t, os.WriteFile(b.t.ArtifactDir()+"/"+name, b.call("Page.captureScreenshot", "{}").Data, 0o600))
}
