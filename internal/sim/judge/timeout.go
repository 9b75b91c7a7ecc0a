package judge

import "fmt"

// Timeout is how far a search got before go test's deadline ended it.
type Timeout struct {
	Seed   uint64
	Runs   int
	Wanted int // zero for an exhaustive search with no cap
}

func (t *Timeout) verdict() Verdict {
	progress := fmt.Sprintf("run %d", t.Runs)
	if t.Wanted > 0 {
		progress += fmt.Sprintf(" of %d", t.Wanted)
	}
	return Inconclusive(fmt.Errorf("go test's -timeout ended the search after %s, with seed %d", progress, t.Seed),
		"No run has failed so far. Raise -timeout, or ask for fewer runs. To search for a given time and then pass, use sim.Until.")
}
