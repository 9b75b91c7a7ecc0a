package wire_test

import (
	"flag"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/zksim/zksim/internal/testkit/script"
)

var (
	record = flag.Bool("record", false, "write the real server's answers into testdata/recorded")
	steps  = flag.Int("steps", 5000, "how many generated requests to compare with the real server")
	first  = flag.Uint64("first", 0, "the seed of the first generated case, so that a long run can be made in parts")
)

func load(t testing.TB, dir string) []script.Case {
	cases, err := script.Load(os.DirFS("."), "testdata/"+dir+"/*.txt")
	if err != nil {
		t.Fatal(err)
	}
	return cases
}

// stage gives c a fresh server, set up by its first step if that is "server start".
func stage(t *testing.T, start starter, c script.Case) script.Player {
	var settings script.Op
	if c.Steps[0].Verb == "start" {
		settings = c.Steps[0].Op
	}
	return newPlayer(t, start(t, settings), "").play
}

func TestRecordingsMatchTheRealServer(t *testing.T) {
	for _, c := range load(t, "recorded") {
		t.Run(path.Base(c.Name), func(t *testing.T) {
			t.Parallel()
			var err error
			if play := stage(t, startReal, c); *record {
				_, err = c.Rewrite(play)
			} else {
				err = c.Verify(play)
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
}

// The departures, whose answers are written by hand, are where zkmem differs on purpose.
func TestZkmemMatchesTheRecordings(t *testing.T) {
	for _, c := range slices.Concat(load(t, "recorded"), load(t, "departures")) {
		t.Run(path.Base(c.Name), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if err := c.Verify(stage(t, startMemory, c)); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

// Both servers start fresh and get the same requests, so even their zxids are equal.
func TestGeneratedRequests(t *testing.T) {
	const stepsPerCase = 250
	onReal, inMemory := startReal(t, script.Op{}), startMemory(t, script.Op{})
	seen := make(map[string]bool)
	for seed := *first; seed < *first+uint64(*steps/stepsPerCase); seed++ {
		root := fmt.Sprint("/case", seed)
		var c script.Case
		under(t, onReal, root, func(play script.Player) (err error) {
			c, err = script.Generate(script.Frames, seed, stepsPerCase, play)
			return err
		})
		under(t, inMemory, root, func(play script.Player) error {
			m, err := c.Check(play)
			if m != nil {
				c.Steps = c.Steps[:m.Number]
				return fmt.Errorf("%v\n%s: %v", c, c.Name, m)
			}
			return err
		})
		for _, step := range c.Steps {
			for word := range strings.FieldsSeq(strings.Join(step.Answer, " ")) {
				if word == "ok" {
					word = step.Verb
				}
				seen[word] = true
			}
		}
	}
	// A generator that never got past the first check would agree with anything.
	expected := slices.Concat(slices.Compact(script.NewGenerator(script.Frames, nil).Verbs()), strings.Fields(`
		NoNode NoAuth BadVersion NodeExists NotEmpty NoChildrenForEphemerals InvalidACL BadArguments NoWatcher
		RuntimeInconsistency NodeCreated NodeDeleted NodeDataChanged NodeChildrenChanged`))
	for _, outcome := range expected {
		if !seen[outcome] && outcome != "resume" {
			t.Errorf("no request ended in %s", outcome)
		}
	}
	t.Logf("%d requests agree", *steps/stepsPerCase*stepsPerCase)
}

// under plays in a new root, and closes the sessions before they can expire and take a zxid.
func under(t *testing.T, c *cluster, root string, use func(script.Player) error) {
	t.Helper()
	top, p := newPlayer(t, c, ""), newPlayer(t, c, root)
	top.must("a create " + root)
	top.must("a close")
	if err := use(p.play); err != nil {
		t.Fatal(err)
	}
	for _, a := range p.actors {
		p.must(a.name + " close")
	}
}

// must plays a line that is not from a case.
func (p *player) must(line string) {
	step, err := script.ParseStep(line)
	if err != nil {
		p.t.Fatal(err)
	}
	if answer, _ := p.play(step); !slices.ContainsFunc(answer, func(line string) bool { return strings.HasPrefix(line, "ok") }) {
		p.t.Fatalf("%s: %q", line, answer)
	}
}
