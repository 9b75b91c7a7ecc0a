// Package verdicts makes small scenarios whose right verdict is known, to test the simulator's own.
// Each is a correct program, with at most one flaw that shows in the plainest run.
package verdicts

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/sim"
)

// Verdict is what a search must say. The zero value is a pass.
type Verdict struct {
	Text         string // in the error
	Inconclusive bool
}

func (v Verdict) String() string {
	switch {
	case v.Text == "":
		return "a pass"
	case v.Inconclusive:
		return fmt.Sprintf("%q, inconclusive", v.Text)
	}
	return strconv.Quote(v.Text)
}

func (v Verdict) fits(f *sim.Failure) bool {
	if f == nil || v.Text == "" {
		return f == nil && v.Text == ""
	}
	return strings.Contains(f.Err.Error(), v.Text) && errors.Is(f.Err, sim.ErrInconclusive) == v.Inconclusive
}

// Check searches so many scenarios, or as many as ZKSIM_VERDICTS says, and fails t for each wrong verdict.
// They are numbered from ZKSIM_VERDICTS_FROM, and a number always gives the same one.
func Check(t *testing.T, count int) {
	first, seen := setting(t, "ZKSIM_VERDICTS_FROM", 0), make(map[string]int)
	for i := range setting(t, "ZKSIM_VERDICTS", count) {
		p := newProgram(t, rand.New(rand.NewPCG(uint64(first+i), 0)), goruntime.OverlayOf(t) != nil)
		seen[p.flaw.name]++
		if result := sim.Explore(t, p.scenario, p.options...); !p.flaw.verdict.fits(result.Failure) {
			t.Errorf("scenario %d, with %s: want %v\ngot %v: %v", first+i, strings.Join(p.notes, ", "), p.flaw.verdict, result, result.Failure)
		}
	}
	t.Log("scenarios by flaw:", seen)
}

func setting(t *testing.T, name string, usual int) int {
	text := os.Getenv(name)
	if text == "" {
		return usual
	}
	n, err := strconv.Atoi(text)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n
}
