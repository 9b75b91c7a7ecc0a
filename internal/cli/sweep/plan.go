package sweep

import (
	"cmp"
	"iter"
	"slices"

	"github.com/zksim/zksim/internal/server/server"
)

// baseRun is what is kept of a run that has passed, to aim a further fault at its requests.
type baseRun struct {
	faults  []Fault
	history history
	lastHit int // the index in history of the request that its last fault hit
}

// trial is a fault to try, after those of its base.
type trial struct {
	base   *baseRun
	index  int // in the history of base
	effect server.Effect
	order  int // in the report
}

func (t trial) isPair() bool { return len(t.base.faults) > 0 }

// singles yields the first request of each kind, then the second of each, and so on.
// So a sweep that is cut short has not spent all its time in the command's first loop.
func singles(clean history, names *naming, effects []server.Effect) iter.Seq[trial] {
	type request struct{ index, nth int }
	var requests []request
	counts := make(map[site]int)
	for index, s := range clean {
		kind := names.loosen(s.Value())
		counts[kind]++
		requests = append(requests, request{index, counts[kind]})
	}
	slices.SortStableFunc(requests, func(a, b request) int { return cmp.Compare(a.nth, b.nth) })
	base := &baseRun{history: clean}
	return func(yield func(trial) bool) {
		for _, r := range requests {
			for i, effect := range effects {
				if !yield(trial{base, r.index, effect, r.index*len(effects) + i}) {
					return
				}
			}
		}
	}
}

// pairs puts the second fault ever further from the first, so it begins in the code that recovers.
// Each base has a request after its fault.
func pairs(bases []*baseRun, effects []server.Effect) iter.Seq[trial] {
	return func(yield func(trial) bool) {
		order := 0
		for distance := 1; len(bases) > 0; distance++ {
			for _, base := range bases {
				for _, effect := range effects {
					order++
					if !yield(trial{base, base.lastHit + distance, effect, order}) {
						return
					}
				}
			}
			bases = slices.DeleteFunc(bases, func(base *baseRun) bool { return base.lastHit+distance == len(base.history)-1 })
		}
	}
}
