package recipes

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// refusedItemDelay is how long a consumer leaves an item that it has no permission for.
const refusedItemDelay = 10 * time.Second

type itemState int

const (
	itemFree itemState = iota
	itemGone
	itemClaimed
	itemDelayed
)

// probe is what reading has shown of a candidate. A read costs a server far less
// than a claim that fails, which a quorum must log.
type probe struct {
	candidate
	state    itemState
	changed  int64         // the zxid of the last claim or release
	returned bool          // if it is free: it has been claimed before
	claim    *watch        // if it is claimed and has been watched
	attempts attempts      // if it is free, for Consume
	wait     time.Duration // if it is delayed
}

// probeItem reads a candidate. policy is nil for a Take, which ignores attempts.
func probeItem(q *Queue, l link, c candidate, policy *retryPolicy) (probe, error) {
	p, node := probe{candidate: c}, q.itemPath(c.number)
	var (
		found  bool
		stat   *zk.Stat
		holder watch
	)
	read := func() (err error) {
		found, stat, err = l.Exists(node)
		return err
	}
	var err error
	if c.seenClaimed {
		err = overlap(q.client, read, func() (err error) {
			holder, err = l.watchNode(node + "/" + holderName)
			return err
		})
	} else {
		err = read()
	}
	switch {
	case errors.Is(err, zk.ErrNoAuth) && (c.seenClaimed || policy != nil): // Its attempts could not be counted.
		q.logSkippedItem(err)
		p.state, p.wait = itemDelayed, refusedItemDelay
		return p, nil
	case err != nil:
		return p, ignore(err, zk.ErrNoAuth) // The claim will say so.
	case !found && c.waitedFor != 0:
		p.state = itemGone
		return p, q.dropAttempts(l, c.number)
	case !found:
		p.state = itemGone
		return p, nil
	}

	p.changed, p.returned = stat.Pzxid, stat.Cversion > 0
	switch {
	case holder.events != nil:
		p.state, p.claim = itemClaimed, &holder
	case stat.NumChildren >= 2 && !holder.gone: // A claim is two nodes, but two nodes need not be a claim.
		p.state = itemClaimed
	case policy != nil && (c.suspect || p.returned):
		p.attempts, err = q.readAttempts(l, c.number, stat)
		p.wait = policy.remaining(p.attempts)
		if p.wait > 0 && p.attempts.zxid != c.waitedFor {
			p.state, p.waitedFor = itemDelayed, p.attempts.zxid
		} else if policy.suspects(p.attempts) {
			p = p.behind(q.memo().Suspects.Busy())
		}
	}
	return p, err
}

// behind has a suspect wait for the end of another's turn, if there is one.
func (p probe) behind(turnEnded <-chan zk.Event) probe {
	if turnEnded != nil {
		p.state, p.claim = itemClaimed, &watch{events: turnEnded}
	}
	return p
}

// setAside moves a candidate that is not free to where it belongs.
func (b *backlog) setAside(p probe) {
	if p.state != itemFree {
		b.remove(p.candidate)
	}
	switch {
	case p.claim != nil:
		b.parked[p.number] = p.claim
	case p.state == itemClaimed:
		p.seenClaimed = true
		b.busy = append(b.busy, p.candidate)
	case p.state == itemDelayed:
		p.seenClaimed = false
		b.delay(p.candidate, p.wait)
	}
}
