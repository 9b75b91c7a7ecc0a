package sim

import "time"

// job is one run to make.
type job struct {
	setting
	scenario Scenario
	chooser  chooser
	dice     uint64 // for select and map order, under the overlay
	traced   bool
	haltAt   int // if not zero, the run ends just short of this step
}

// outcome is what came of a run.
type outcome struct {
	err     error
	details string // more on err, such as stacks
	skipped bool   // its faults needed time to pass during a wait on a mutex, or might have
	choices []choice
	names   []string
	dice    uint64
	steps   int
	faults  faultCounts
	elapsed time.Duration
	longest time.Duration // stretch of time with no step, but for the last of a stuck run
	dialled bool          // some process used a stock client
	tracer  *tracer
}
