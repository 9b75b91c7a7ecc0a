package sweep

import "fmt"

// Result is what a sweep has found so far.
type Result struct {
	Requests, Sessions int // of the clean run
	Singles, Pairs     Tally
	Runs               int
	Failures           []Failure
	Unfired            []Fault // single faults whose request no later run made; filled in at the end
}

// Tally counts single faults, or pairs. One that never fired was not tried.
type Tally struct {
	Tried int `json:"tried"`
	Total int `json:"total"`
}

// Failure is a run that failed under faults.
type Failure struct {
	*Outcome
	Confirmed bool // it failed again
	order     int
}

// CleanError is a run with no fault that leaves nothing to sweep.
type CleanError struct {
	Reason string
	*Outcome
}

func (e *CleanError) Error() string { return e.Reason }

// Verdict sums up a sweep that has ended without an error. Only "ok" says that every single fault
// fired and passed. The error is for a failure, or for a sweep that has tested too little to pass at all.
func (r Result) Verdict() (string, error) {
	switch attempted := r.Singles.Tried + len(r.Unfired); {
	case len(r.Failures) > 0:
		return "fail", fmt.Errorf("%s under %s", Plural(len(r.Failures), "failure"), r.Tried())
	case attempted == 0:
		return "error", fmt.Errorf("--time ran out before the first of %d single faults, so nothing was tested", r.Singles.Total)
	case len(r.Unfired) > r.Singles.Tried:
		return "error", fmt.Errorf("%d of %d faults never fired, so too little was tested; the command must make much the same requests in every run", len(r.Unfired), attempted)
	case attempted < r.Singles.Total:
		return "out of time", nil
	case len(r.Unfired) > 0:
		return "incomplete", nil
	}
	return "ok", nil
}

// Tried gives the tallies in words.
func (r Result) Tried() string {
	text := fmt.Sprintf("%d of %d single faults", r.Singles.Tried, r.Singles.Total)
	if r.Pairs.Tried > 0 {
		text += fmt.Sprintf(" and %d of %d pairs", r.Pairs.Tried, r.Pairs.Total)
	}
	return text
}

// Plural gives "1 run" or "2 runs".
func Plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
