package machine

import (
	"slices"
	"sync"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
)

// QuirkKind is something that real machines do unasked, and that is no fault and no step.
type QuirkKind uint32

// The kinds.
const (
	Switch QuirkKind = iota // a goroutine gives way to another at a point
	Recut                   // bytes arrive in other pieces than they were written in
	Skew                    // a machine's wall clock is ahead
	QuirkKinds
)

// Quirk names one occasion for a quirk. It follows from the seed of a step, so it outlasts the removal of other processes' steps.
type Quirk uint32

const quirkKindBits = 2

// Kind is that of the occasion.
func (q Quirk) Kind() QuirkKind { return QuirkKind(q & (1<<quirkKindBits - 1)) }

// Quirks says which of them a run has. The zero value is none.
type Quirks struct {
	Odds [QuirkKinds]uint8 // if not zero, one occasion in two to that power is taken
	Only []Quirk           // these are taken too
}

// MayHave reports whether a run can have one of a kind.
func (q Quirks) MayHave(kind QuirkKind) bool {
	return q.Odds[kind] > 0 || slices.ContainsFunc(q.Only, func(quirk Quirk) bool { return quirk.Kind() == kind })
}

// quirkSource decides on a run's occasions.
type quirkSource struct {
	plan Quirks

	mu       sync.Mutex
	stepSeed uint64
	counts   map[form.Hash]uint64 // of the occasions at each place, in this step
	taken    []Quirk
}

func (s *quirkSource) reseed(seed uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stepSeed = seed
	clear(s.counts)
}

// next is the occasion that has come at some place. One at another place does not shift it.
func (s *quirkSource) next(place form.Hash) (chance uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.counts == nil {
		s.counts = make(map[form.Hash]uint64)
	}
	s.counts[place]++
	return form.Mix(s.stepSeed ^ form.Mix(uint64(place)+s.counts[place]))
}

// takes reports whether an occasion is taken. It calls isPossible only if it is due.
func (s *quirkSource) takes(kind QuirkKind, chance uint64, isPossible func() bool) bool {
	quirk, odds := Quirk(chance>>36)<<quirkKindBits|Quirk(kind), s.plan.Odds[kind]
	isDue := odds > 0 && chance%(1<<odds) == 0 || slices.Contains(s.plan.Only, quirk)
	if !isDue || !isPossible() {
		return false
	}
	s.note(quirk)
	return true
}

func (s *quirkSource) note(taken Quirk) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken = append(s.taken, taken)
}

func always() bool { return true }

// Reseed precedes each step.
func (f *Fleet) Reseed(seed uint64) {
	f.stepSeed = seed
	f.Overlay.ZksimSeed(seed)
	if f.hasQuirks {
		f.quirks.reseed(seed)
	}
}

// recut is network.Scheduler.Recut.
func (f *Fleet) recut(from *network.Host, what string) (draw uint64, ok bool) {
	chance := f.quirks.next(form.HashOf(what).And(uint64(from.Index())))
	if !f.quirks.takes(Recut, chance, always) {
		return 0, false
	}
	if f.Remark != nil {
		f.Remark(f.machines[from.Index()].Name, what, nil)
	}
	return form.Mix(chance), true
}

// QuirksTaken are those of the run so far.
func (f *Fleet) QuirksTaken() []Quirk {
	f.quirks.mu.Lock()
	defer f.quirks.mu.Unlock()
	return f.quirks.taken
}
