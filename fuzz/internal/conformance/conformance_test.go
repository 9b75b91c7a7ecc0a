package conformance_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/fuzz/internal/conformance"
	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem/zktest"
)

var (
	record     = flag.Bool("record", false, "write the real server's answers into the case files")
	realServer = realzk.NewShared()
)

func TestMain(m *testing.M) {
	defer realServer.Close()
	// Defaults that the command line can still override.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "25", "rapid.steps": "100", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	m.Run()
}

// open returns a target on the fake, on zkmem through go-zookeeper, or on a real server.
func open(t *testing.T, door string) *conformance.Target {
	t.Helper()
	opts := []zktest.Option{zktest.InMemory(), zktest.Digest("")}
	switch door {
	case "wire":
		opts = append(opts, zktest.StockClient())
	case "real":
		opts = append(opts, zktest.Servers(realServer.Get(t).Addrs()...))
	}
	env := zktest.New(t, opts...)
	target, err := conformance.Open(t.Context(), env.Connect, env, env.Root())
	if err != nil {
		t.Fatal(err)
	}
	return target
}

func TestRecordedCases(t *testing.T) {
	portable, err := script.Load(os.DirFS("."), "cases/*.txt")
	faults, faultsErr := script.Load(os.DirFS("."), "cases/faults/*.txt")
	if err := cmp.Or(err, faultsErr); err != nil {
		t.Fatal(err)
	}
	cases := slices.Concat(portable, faults)
	for _, door := range []string{"real", "wire", "fake"} {
		t.Run(door, func(t *testing.T) {
			target := open(t, door)
			for i, c := range cases {
				err := target.Run(t.Context(), func(play script.Player) (err error) {
					if *record && door == "real" {
						cases[i], err = c.Rewrite(play)
						return err
					}
					return c.Verify(play)
				})
				if err != nil {
					t.Error(err)
				}
			}
		})
	}
}

func TestStateMachine(t *testing.T) {
	t.Run("memory", func(t *testing.T) { agree(t, "wire", "fake") })
	t.Run("real", func(t *testing.T) { agree(t, "real", "wire", "fake") })
}

// agree plays generated steps through each door. The first gives the expected answers.
func agree(t *testing.T, doors ...string) {
	targets := make([]*conformance.Target, len(doors))
	for i, door := range doors {
		targets[i] = open(t, door)
	}
	total := 0
	rapid.Check(t, func(t *rapid.T) {
		err := runAll(t, targets, nil, func(players []script.Player) {
			g := script.NewGenerator(script.Faults, func(n int) int { return rapid.IntRange(0, n-1).Draw(t, "choice") })
			var testCase script.Case
			actions := make(map[string]func(*rapid.T))
			for i, verb := range g.Verbs() {
				actions[fmt.Sprint(i, verb)] = func(t *rapid.T) {
					step, err := g.Step(verb, players[0])
					testCase.Steps = append(testCase.Steps, step)
					if err != nil {
						t.Fatalf("%s: %v, in\n%v", doors[0], err, testCase)
					}
					for i, play := range players[1:] {
						if err := (script.Case{Name: doors[i+1], Steps: []script.Step{step}}).Verify(play); err != nil {
							t.Fatalf("%v\nat the end of\n%v", err, testCase)
						}
					}
					total++
				}
			}
			t.Repeat(actions)
		})
		if err != nil {
			t.Fatal(err)
		}
	})
	t.Logf("%d steps agree on %v", total, doors)
}

// runAll calls use with a player on each target.
func runAll(t *rapid.T, targets []*conformance.Target, players []script.Player, use func([]script.Player)) error {
	if len(targets) == 0 {
		use(players)
		return nil
	}
	return targets[0].Run(t.Context(), func(play script.Player) error {
		return runAll(t, targets[1:], append(players, play), use)
	})
}
