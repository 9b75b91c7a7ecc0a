package recipes

import (
	"context"
	"time"
)

const (
	// spareProbes is how many candidates a consumer probes beyond those for others in line.
	spareProbes = 4
	// crowdedPace is how many items others must take between two of a consumer's for it to stay in line.
	crowdedPace = 8
	// alertWaiters is how many of the consumers that wait in line look at once when an item comes.
	alertWaiters = 8
)

// stall is the first free item, and since when it has been left for those ahead in line.
type stall struct {
	number int64
	since  time.Time
}

// choose picks the item to claim, waiting for one if need be.
func (t *take) choose(l link) error {
	b := &t.backlog
	mustList, spare := false, spareProbes
	for {
		if (mustList || len(b.candidates) == 0) && b.listing.fired() {
			if err := b.list(l); err != nil {
				return err
			}
		}
		inbox := b.gather()
		if t.contention == alone && len(b.candidates) > 0 && !b.candidates[0].suspect {
			t.chosen, t.skipped = probe{candidate: b.candidates[0]}, nil
			return nil
		}
		if err := t.joinIfCrowded(l); err != nil {
			return err
		}
		probes, sawAll, err := t.survey(l, spare)
		if err != nil {
			return err
		}
		gone := countState(probes, itemGone)
		mustList = sawAll || gone == len(probes) && b.listingBeats(4*gone)

		switch {
		case t.line.length > 0 && t.mayJoin():
			t.noteContention(colliding)
		case t.pick(probes):
			return nil
		case !sawAll:
			spare *= 2
		case b.listing.fired() && !t.isStalled():
		case len(b.busy) > 0:
			err = b.recheckBusy(l)
		default:
			err = t.wait(l, &inbox)
			spare, t.waited = spareProbes, true
		}
		if err != nil {
			return err
		}
	}
}

// survey looks at enough candidates for all who are ahead in line, and some to spare.
// Items that are gone blur which are theirs, so it looks again without those.
func (t *take) survey(l link, spare int) (probes []probe, sawAll bool, err error) {
	const maxLooks = 3
	for range maxLooks {
		window := spare
		if t.line.hasPlace() {
			window += max(t.line.rank, t.lineLength) + spareProbes // The frontier trails.
		}
		sawAll = window >= len(t.backlog.candidates)
		probes, err = t.look(l, window)
		if err != nil || t.line.rank == 0 || countState(probes, itemGone) == 0 || countState(probes, itemFree) == 0 {
			break
		}
	}
	return probes, sawAll, err
}

func (t *take) mayJoin() bool { return !t.line.hasPlace() && !t.line.closed && t.backlog.created != 0 }

func (t *take) joinIfCrowded(l link) error {
	if t.contention < colliding || !t.mayJoin() {
		return nil
	}
	err := t.line.join(l, t.backlog.created)
	if t.backlog.skipBelow(t.line.frontier) >= crowdedPace {
		t.noteContention(colliding)
	}
	return err
}

// look probes the first candidates, and reads the line in the same round trip.
func (t *take) look(l link, window int) ([]probe, error) {
	b := &t.backlog
	probes := make([]probe, min(window, len(b.candidates)))
	if len(probes) == 0 && !t.line.hasPlace() {
		t.line.length, t.line.rank = 0, 0
		return nil, nil
	}
	err := overlap(t.queue.client, func() error { return t.line.read(l) }, func() error {
		return pipeline(t.queue.client, len(probes), func(i int) (err error) {
			probes[i], err = probeItem(t.queue, l, b.candidates[i], t.policy)
			return err
		})
	})
	if err != nil {
		return nil, err
	}
	for _, p := range probes {
		b.setAside(p)
	}
	if countState(probes, itemFree) < len(probes) {
		t.noteContention(nearby)
	}
	if t.line.length > 1 {
		t.noteContention(colliding)
	}
	return probes, nil
}

func countState(probes []probe, state itemState) (count int) {
	for _, p := range probes {
		if p.state == state {
			count++
		}
	}
	return count
}

// pick leaves one item for each consumer ahead in line, and chooses the next that
// is free. An item that may have been claimed since the line was read counts as one
// of theirs: to leave too few costs a failed claim, but too many would cost the order.
//
// Busy consumers are slow to hear of an item that has come back, so it is not left for them.
func (t *take) pick(probes []probe) bool {
	t.skipped = nil
	left := 0
	for _, p := range probes {
		switch {
		case p.state == itemFree && (left >= t.line.rank || p.returned && !t.waited):
			t.chosen = p
			return true
		case p.state == itemFree:
			t.skipped = append(t.skipped, p)
			left++
		case p.state == itemGone, p.changed > t.line.changed:
			left++
		}
	}
	return false
}

// isStalled reports whether those ahead in line have had long enough to claim the first free item.
func (t *take) isStalled() bool {
	if len(t.skipped) == 0 {
		return false
	}
	if first := t.skipped[0].number; t.stall.since.IsZero() || t.stall.number != first {
		t.stall = stall{first, time.Now()}
	}
	return time.Since(t.stall.since) >= t.patience()
}

// wait blocks until there may be an item for t, when all that are free are for others.
func (t *take) wait(l link, inbox *watch) error {
	var deadline time.Time
	switch {
	case t.isStalled():
		t.stall = stall{}
		return t.line.evict(l)
	case len(t.skipped) > 0:
		deadline = t.stall.since.Add(t.patience())
	}
	switch {
	case t.line.rank >= alertWaiters:
		return t.waitFarBack(l, deadline, inbox)
	case len(t.skipped) > 0:
		return t.backlog.await(l, deadline, inbox, &t.line.watch)
	}
	return t.backlog.await(l, deadline, inbox, nil)
}

// waitFarBack is wait for a consumer far back in line, so that an item does not wake them all.
// It looks when it has moved up, and otherwise only as late as it takes to notice the dead.
func (t *take) waitFarBack(l link, deadline time.Time, inbox *watch) error {
	ahead, err := l.watchNode(t.line.dir() + "/" + t.line.names[t.line.rank-alertWaiters])
	if err != nil {
		return t.line.closeIfRefused(err)
	}
	if err := t.backlog.await(l, deadline, inbox, &ahead); err != nil {
		return err
	}
	bounded := l
	var stop context.CancelFunc
	bounded.ctx, stop = context.WithTimeout(l.ctx, t.patience())
	defer stop()
	_ = bounded.await(&ahead) // Its own timeout is no failure.
	return l.check()
}
