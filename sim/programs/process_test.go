//go:build unix

package programs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// signal has a driver send one every few seconds.
func signal(w *sim.World, to *sim.Program, kind os.Signal, times int) *sim.Program {
	w.Driver("operator", func(p *sim.Process) error {
		for range times {
			p.Sleep(20 * time.Second)
			to.Signal(kind)
		}
		return nil
	})
	return to
}

func TestEachStartHasItsOwnVariablesArgumentsAndEnvironment(t *testing.T) {
	t.Setenv("INHERITED", "no")
	lines := outputOf(t, func(w *sim.World) *sim.Program {
		p := w.Program("a", acts, "describe", "x y", "")
		p.Setenv("TZ", "Asia/Tokyo")
		p.OnOutput(func(string) { p.Setenv("LATER", "1") })
		return signal(w, p, syscall.SIGINT, 1)
	})
	const line = `a in /zksim, inits 1, arguments ["x y" ""], ["HOME=/zksim" "HOSTNAME=a" %s"PATH=/usr/local/bin:/usr/bin:/bin" "TZ=Asia/Tokyo"]`
	wantLines(t, lines, fmt.Sprintf(line, ""), fmt.Sprintf(line, `"LATER=1" `))
}

func TestRandomNumbersFollowTheSeedAndDifferInEachLife(t *testing.T) {
	draws := func() []string {
		return outputOf(t, func(w *sim.World) *sim.Program { return signal(w, w.Program("a", acts, "draw"), os.Kill, 2) }, sim.Seed(1))
	}
	lines := draws()
	wantLines(t, draws(), lines...)
	if numbers := slices.Compact(slices.Sorted(strings.FieldsSeq(strings.Join(lines, " ")))); len(numbers) != 6 {
		t.Error(lines)
	}
}

func TestOutputComesInLines(t *testing.T) {
	lines := outputOf(t, func(w *sim.World) *sim.Program { return signal(w, w.Program("a", acts, "print"), syscall.SIGTERM, 1) })
	wantLines(t, lines[:5], "one line", "two", "builtin", "raw", "no end")
}

func TestItsDirectorySurvivesRestartsAndGoesWithTheRun(t *testing.T) {
	const signals = 12 // More exits than a service may make unasked.
	var dir string
	lines := outputOf(t, func(w *sim.World) *sim.Program {
		p := w.Program("a", acts, "count")
		dir = p.Dir()
		noError(t, os.WriteFile(filepath.Join(dir, "lives"), []byte("++"), 0o600))
		w.Finally(func() error {
			if lives, err := os.ReadFile(filepath.Join(dir, "lives")); len(lives) != 3+signals {
				return fmt.Errorf("the file has %q (%w)", lives, err)
			}
			return nil
		})
		return signal(w, p, syscall.SIGTERM, signals)
	})
	wantLines(t, lines[:2], "life 3", "life 4")
	if _, err := os.Stat(dir); !errors.Is(err, os.ErrNotExist) {
		t.Error("the directory is left:", err)
	}
}

func TestACrashRunsNoDeferredCall(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		lives := 0
		w.Program("a", acts, "count").OnOutput(func(line string) {
			lives++
			if line == "deferred" {
				panic(line)
			}
		})
		w.Sometimes("a restart", func() bool { return lives > 1 })
	}, sim.Faults(2, sim.Crash), sim.Runs(20), sim.Seed(1))
}

func TestSignals(t *testing.T) {
	wantLines(t, outputOfAct(t, "signal-self"), "signalled")
	for _, test := range []struct {
		act    string
		signal os.Signal
		lives  int
	}{{"idle", syscall.SIGTERM, 2}, {"idle", syscall.SIGWINCH, 1}, {"ignore", syscall.SIGTERM, 1}, {"ignore", os.Kill, 2}} {
		lines := outputOf(t, func(w *sim.World) *sim.Program { return signal(w, w.Program("a", acts, test.act), test.signal, 1) })
		if len(lines) != test.lives {
			t.Errorf("%v: %q", test, lines)
		}
	}
}

func TestAWaitOnAPipeIsIdleTime(t *testing.T) { wantLines(t, outputOfAct(t, "pipe"), "1048576 <nil>") }

func TestAProgramMayCollectGarbage(t *testing.T) { wantLines(t, outputOfAct(t, "collect"), "21") }

func TestProgramsThatPollKeepTheirTime(t *testing.T) {
	var at []time.Duration
	lines := outputOf(t, func(w *sim.World) *sim.Program {
		start := time.Now()
		at = nil
		w.Program("b", acts, "poll", "b")
		p := w.Program("a", acts, "poll", "a")
		p.OnOutput(func(string) { at = append(at, time.Since(start).Truncate(100*time.Millisecond)) })
		return p
	})
	wantLines(t, lines[:2], "<nil>", "<nil>")
	if at[0] != 20*time.Second || at[1] != 40*time.Second {
		t.Error(at)
	}
}

func echoes(body []byte) error {
	response, err := http.Post("http://web/", "", bytes.NewReader(body))
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if echo, err := io.ReadAll(response.Body); !bytes.Equal(echo, body) {
		return fmt.Errorf("%d bytes came back as %d others (%w)", len(body), len(echo), err)
	}
	return nil
}

func TestProgramsServicesAndDriversMix(t *testing.T) {
	lines := outputOf(t, func(w *sim.World) *sim.Program {
		w.Program("web", acts, "echo")
		w.Service("service", func(*sim.Process) error { return http.ListenAndServe(":80", http.NotFoundHandler()) })
		w.Driver("user", func(p *sim.Process) error {
			p.Sleep(time.Second)
			return errors.Join(echoes([]byte("x")), echoes(bytes.Repeat([]byte("0123456"), 1<<20)))
		})
		return w.Program("a", acts, "fetch", "http://service/")
	})
	wantLines(t, lines[:1], "404 Not Found")
}
