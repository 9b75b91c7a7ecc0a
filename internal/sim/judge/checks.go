package judge

// Kind says when a check is made, and what is wanted of it.
type Kind uint8

// The kinds, which package sim describes.
const (
	Invariant Kind = iota
	Condition
	Eventual
	Final
	Kinds = iota
)

// Role is what a blame calls a check of the kind.
func (k Kind) Role() string {
	return [...]string{"invariant", "condition", EventualRole, "final check"}[k]
}

// Answer is what a check has said.
type Answer struct {
	Err       error // with its blame
	Holds     bool  // of a condition
	Blocked   bool  // it has said nothing, since it needs a lock that a process holds
	Postponed bool  // that process is paused, and the check is to be made again
	Panicked  bool
}

// ask also hears of what the check has done on the side, such as t.Error.
func (r *Run) ask(s Scene, kind Kind, index int) Answer {
	answer := s.Ask(kind, index)
	r.fail(s.TakeError(), "")
	return answer
}

const blockedAdvice = "Have the check read what it needs under a lock that no process keeps while it waits.\n" +
	"If the lock is never freed, that process has deadlocked."

// hear takes an answer as the last word.
func (r *Run) hear(answer Answer) {
	if answer.Blocked {
		r.giveUp(answer.Err, blockedAdvice)
	}
	r.fail(answer.Err, "")
}

// demand makes checks that must be true now.
func (r *Run) demand(s Scene, kind Kind) {
	for i := 0; r.stage != decided && i < s.Checks(kind); i++ {
		if answer := r.ask(s, kind, i); !answer.Postponed || kind != Invariant {
			r.hear(answer)
		}
	}
}

func (r *Run) lookForConditions(s Scene) {
	for i := 0; r.stage != decided && i < s.Checks(Condition); i++ {
		if i == len(r.reached) {
			r.reached = append(r.reached, false)
		}
		if r.reached[i] {
			continue
		}
		if answer := r.ask(s, Condition, i); !answer.Blocked {
			r.reached[i] = answer.Holds
			r.fail(answer.Err, "")
		}
	}
}

// HasReached reports whether a condition has come true.
func (r *Run) HasReached(condition int) bool {
	return condition < len(r.reached) && r.reached[condition]
}

// Reached counts those that have.
func (r *Run) Reached() (count int) {
	for _, reached := range r.reached {
		if reached {
			count++
		}
	}
	return count
}

// IsWatching is true while some check is to be made whenever anything changes.
func (r *Run) IsWatching(s Scene) bool {
	return s.Checks(Invariant) > 0 || r.Reached() < s.Checks(Condition) || r.stage == calm
}
