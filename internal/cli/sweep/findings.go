package sweep

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

// maxKept bounds the requests that are remembered for pairs.
const maxKept = 10_000_000

// findings gathers what the workers find, and passes it on to Config.Progress.
type findings struct {
	cfg      Config
	changed  chan struct{}
	reporter sync.WaitGroup

	mu      sync.Mutex
	result  Result
	unfired map[trial]Fault // single faults, as they were last aimed
	bases   []*baseRun      // passed under one fault, and made requests after it
	kept    int             // requests in bases
}

func newFindings(cfg Config) *findings {
	f := &findings{cfg: cfg, changed: make(chan struct{}, 1), unfired: make(map[trial]Fault)}
	f.reporter.Go(func() {
		for range f.changed {
			cfg.Progress(f.snapshot())
		}
	})
	return f
}

func (f *findings) snapshot() Result {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.result
}

func (f *findings) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	select {
	case f.changed <- struct{}{}:
	default: // The reporter has yet to take the last change, and will see this one with it.
	}
}

func (f *findings) begin(clean *Outcome) {
	f.update(func() {
		requests := len(clean.history)
		f.result = Result{Requests: requests, Sessions: clean.sessions, Runs: 1, Singles: Tally{Total: requests * len(f.cfg.Effects)}}
	})
}

func (f *findings) addRun() { f.update(func() { f.result.Runs++ }) }

// addUnfired passes over a pair, since a sweep does not promise to try them all.
func (f *findings) addUnfired(t trial, fault Fault) {
	if !t.isPair() {
		f.update(func() { f.unfired[t] = fault })
	}
}

func (f *findings) addFailure(t trial, failure Failure) {
	failure.order, failure.history = t.order, nil
	f.update(func() {
		f.countTried(t)
		f.result.Failures = append(f.result.Failures, failure)
	})
}

func (f *findings) addPass(t trial, o *Outcome) {
	if t.isPair() || !f.cfg.Pairs {
		f.update(func() { f.countTried(t) })
		return
	}
	hit := o.history.find(o.Faults[0])
	later := len(o.history) - 1 - hit
	f.update(func() {
		f.countTried(t)
		f.result.Pairs.Total += later * len(f.cfg.Effects)
		if later > 0 && f.kept < maxKept {
			f.kept += len(o.history)
			f.bases = append(f.bases, &baseRun{o.Faults, o.history, hit})
		}
	})
}

// countTried needs the lock.
func (f *findings) countTried(t trial) {
	if t.isPair() {
		f.result.Pairs.Tried++
		return
	}
	f.result.Singles.Tried++
	delete(f.unfired, t)
}

func (f *findings) hasFailure() bool { return len(f.snapshot().Failures) > 0 }

func (f *findings) unfiredTrials() []trial {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.SortedFunc(maps.Keys(f.unfired), func(a, b trial) int { return cmp.Compare(a.order, b.order) })
}

func (f *findings) basesForPairs() []*baseRun {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.Clone(f.bases)
}

// finish follows the last run, and waits for the last report of progress.
func (f *findings) finish() Result {
	close(f.changed)
	f.reporter.Wait()
	for _, t := range f.unfiredTrials() {
		f.result.Unfired = append(f.result.Unfired, f.unfired[t])
	}
	slices.SortFunc(f.result.Failures, func(a, b Failure) int { return cmp.Compare(a.order, b.order) })
	return f.result
}
