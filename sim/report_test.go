package sim_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

const markup = `"><img src=x onerror=document.title=1337*2>`

func failureFullOfMarkup(t *testing.T) *sim.Failure {
	return mustFail(t, func(w *sim.World) {
		w.Go(markup, func(p *sim.Process) error {
			_, _ = p.Client().Create("/first", []byte("\x1b[2J"), 0, open)
			_, _ = p.Client().Create("/"+markup, []byte("</script>"), 0, open)
			p.Logf("%s\n  9  0s  forged step \x1b[2J", markup)
			return fmt.Errorf("%s\x1b[2J", markup)
		})
	}, noFaults)
}

func TestUsersTextStaysText(t *testing.T) {
	f := failureFullOfMarkup(t)
	if text := f.String(); strings.Contains(text, "\x1b") || strings.Contains(text, "\n  9  0s") {
		t.Errorf("the report can drive a terminal, or has a forged line:\n%s", text)
	}
	if page := string(f.HTML()); strings.Contains(page, "<img") || strings.Count(page, "</script>") != 1 || strings.Contains(page, "http") {
		t.Errorf("the page has the user's markup, or is not self-contained:\n%s", page)
	}
}

func TestThePageShowsTheTreeAtTheSelectedStep(t *testing.T) {
	const chromium = "/usr/bin/chromium"
	realzk.Require(t, chromium)
	dir := t.TempDir()
	page := filepath.Join(dir, "report.html")
	if err := os.WriteFile(page, failureFullOfMarkup(t).HTML(), 0o600); err != nil {
		t.Fatal(err)
	}
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND", "--user-data-dir=" + filepath.Join(dir, "profile"), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox")
	}
	dom, err := exec.CommandContext(t.Context(), chromium, append(args, "file://"+page+"#2")...).Output()
	if err != nil {
		t.Fatal(err)
	}
	wantText(t, string(dom), "The tree after step 2", `<pre id="tree">/first "\x1b[2J"`+"\n</pre>", "<title>zksim: process")
}

func TestAStuckReportSaysWhoWaitsForWhat(t *testing.T) {
	wantText(t, mustFail(t, builtIn(t, "watch-before-exists")).String(),
		"has returned", "waits at zoo_queue_lock.go:", "can never fire", "(ephemeral, session of ", "holds the lock")
	wantText(t, mustFail(t, builtIn(t, "wait-for-self")).String(), "the node is its own", "which loses create: created /lock/owner")
}

func TestAStuckReportSaysThatAServiceHasReturned(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			_, _, err := p.Client().Exists("/b")
			return err
		})
		w.Go("b", func(p *sim.Process) error {
			_, _ = p.Client().Create("/b", nil, 0, open)
			<-p.Context().Done()
			return nil
		})
	}, noFaults)
	wantText(t, f.Details, "a has returned.\nb waits at report_test.go:")
}

func TestIDsThatDifferHaveShortNamesThatDiffer(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			_, _ = p.Client().Create("/"+p.Client().UniqueID(), nil, 0, open)
			if names, _, _ := p.Client().Children("/"); len(names) > 2 {
				return errBug
			}
			return nil
		})
	}, sim.Faults(1, sim.Crash))
	wantText(t, f.Tree, "/<a1>\n", "/<a1'>\n")
}

func TestARecipesOverlappedCallsHaveTheUsersLine(t *testing.T) {
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		for range 2 {
			_ = recipes.NewMutex(p.Client(), "/lock").Do(p.Context(), func(context.Context, *recipes.Hold) error { return nil })
		}
		return errBug
	}), noFaults, sim.StockClient())
	for _, step := range f.Trace {
		if step.Kind == sim.StepRequest && (!strings.HasPrefix(step.Source, "report_test.go:") || strings.Contains(step.Source, " or ")) {
			t.Errorf("%s is from %q", step.Text, step.Source)
		}
	}
}

func TestALongTraceShowsEveryFault(t *testing.T) {
	trace := make(sim.Trace, 1000)
	trace[500] = sim.Step{Kind: sim.StepFault, Text: "FAULT in the middle"}
	wantText(t, trace.String(), "455 steps left out", "FAULT in the middle", "374 steps left out")
}
