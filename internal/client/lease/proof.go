package lease

import (
	"slices"
	"time"
)

// Stamp goes with a request that passes through the leader, from its sending to its answer.
type Stamp struct {
	Sent     time.Duration
	reported time.Duration // the proof's, as the request was sent
}

// proof works out when the leader last touched a session, which starts its
// timeout again. No reply says so, and a follower reports its clients' requests
// only in its answer to the leader's next ping. So it takes three requests, each
// sent after the one before was answered:
//
//  1. Any, which touches the session on the follower.
//  2. One through the leader, at least a ping's interval later. Its answer comes
//     to the follower behind a ping, so the follower has sent its report by then.
//  3. A write. It comes to the leader behind that report. Its commit shows that
//     the report was in time, and that no other leader had taken over.
//
// The session then lives for a timeout from the sending of the first. A
// handshake is passed to the leader at once, and so stands for the first two.
//
// All of it holds across connections and sessions: one that was opened later
// was touched later.
type proof struct {
	touch    roundTrip     // step 1
	later    []roundTrip   // further first steps, of proofs that overlap while answers are slow
	spare    roundTrip     // one more, from between two, for when answers turn slow
	reported time.Duration // when the latest touch that is past step 2 was sent
	vouched  time.Duration // the same for step 3
}

// roundTrip is a request that the server had received by the time answered.
type roundTrip struct{ sent, answered time.Duration }

func newProof() proof {
	return proof{touch: roundTrip{longAgo, longAgo}, spare: roundTrip{longAgo, longAgo}, reported: longAgo, vouched: longAgo}
}

func (p *proof) stamp(now time.Duration) Stamp { return Stamp{Sent: now, reported: p.reported} }

// reportDue is the time from which a request can be step 2.
func (p *proof) reportDue(interval time.Duration) time.Duration { return p.touch.answered + interval }

// latestTouch is the newest first step.
func (p *proof) latestTouch() roundTrip {
	if len(p.later) > 0 {
		return p.later[len(p.later)-1]
	}
	return p.touch
}

// passedLeader notes the answer to a Sync or a write. Step 2 of one proof is step 1 of the next.
func (p *proof) passedLeader(request roundTrip, interval time.Duration) {
	for request.sent >= p.reportDue(interval) {
		p.reported = max(p.reported, p.touch.sent)
		if len(p.later) == 0 {
			p.touch = request
			return
		}
		p.touch, p.later = p.later[0], p.later[1:]
	}
}

// spareDue is from when a request can be the spare first step, or Never if there is one.
func (p *proof) spareDue(interval time.Duration) time.Duration {
	if p.spare.sent > p.touch.sent {
		return Never
	}
	return p.touch.answered + interval/2
}

func (p *proof) keepSpare(request roundTrip, interval time.Duration) {
	if request.sent >= p.spareDue(interval) {
		p.spare = request
	}
}

// overlap follows passedLeader for a slow request, and starts a further proof with it.
// With slow answers, one proof after another would take longer than a lease lasts.
func (p *proof) overlap(request roundTrip, trip Trip, interval time.Duration) {
	if trip != Read && request.sent >= p.spare.answered+interval {
		p.reported = max(p.reported, p.spare.sent)
	}
	if request.sent >= p.latestTouch().sent+interval/10 {
		p.later = append(p.later, request)
	}
}

func (p *proof) committed(request Stamp) { p.vouched = max(p.vouched, request.reported) }

// aligned puts off a hurried heartbeat that would just miss being a proof's second step.
func (p *proof) aligned(at, writeTime, timeout time.Duration) time.Duration {
	for _, touch := range append([]roundTrip{p.touch}, p.later...) {
		due := touch.answered + HeartbeatInterval(timeout)
		if at <= due && due < at+timeout/20 && due+writeTime < p.vouched+length(timeout) {
			return due
		}
	}
	return at
}

// keepsUp reports whether a lease would last until a proof that starts at next has ended.
// It plays hurried heartbeats from then on, each of which takes writeTime.
func (p *proof) keepsUp(next, writeTime, timeout time.Duration) bool {
	trial, interval := *p, HeartbeatInterval(timeout)
	trial.later = slices.Clone(p.later)
	for at := next; trial.vouched < next; at += writeTime {
		at = trial.aligned(at, writeTime, timeout)
		request, stamp := roundTrip{at, at + writeTime}, trial.stamp(at)
		if request.answered+margin(timeout) >= trial.vouched+length(timeout) {
			return false
		}
		trial.passedLeader(request, interval)
		trial.committed(stamp)
		trial.overlap(request, Commit, interval)
	}
	return true
}
