package lease

import "time"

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
	reported time.Duration // when the latest touch that is past step 2 was sent
	vouched  time.Duration // the same for step 3
}

// roundTrip is a request that the server had received by the time answered.
type roundTrip struct{ sent, answered time.Duration }

func newProof() proof {
	return proof{touch: roundTrip{longAgo, longAgo}, reported: longAgo, vouched: longAgo}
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

// overlap starts a further proof, unless one has started within spacing. With slow answers,
// one proof after another would take longer than a lease lasts.
func (p *proof) overlap(request roundTrip, spacing time.Duration) {
	if request.sent >= p.latestTouch().sent+spacing {
		p.later = append(p.later, request)
	}
}

func (p *proof) committed(request Stamp) { p.vouched = max(p.vouched, request.reported) }
