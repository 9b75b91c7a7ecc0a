package core

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

const noLeader = -1

// SyncLimit is how many ticks members wait for each other, as in ZooKeeper's sample settings.
const SyncLimit = 5

// Quorum is who leads, and who is in touch with whom. After a change the
// caller must Advance the cluster, and ask again about the requests that wait.
type Quorum struct {
	cl           *Cluster
	leader       int // noLeader without a quorum, and during an election
	lastLeader   int
	electedAt    time.Duration // Never unless an election is under way
	electionTime time.Duration
	steady       bool // it commits, and nothing of its own is due; cached, as that is asked after every request
	reportsDue   bool // a member is back in touch, and has sessions to report
}

// Leader is the leading member, or -1 if there is none.
func (q *Quorum) Leader() int { return q.leader }

// Running reports whether a member accepts connections.
func (q *Quorum) Running(member int) bool { return member == SideDoor || !q.cl.members[member].stopped }

// Serves reports whether a member has clients, and whether it takes itself for the leader.
func (q *Quorum) Serves(member int) (serves, leads bool) {
	m := &q.cl.members[member]
	return q.serves(m), m.leads
}

func (q *Quorum) serves(m *member) bool {
	if m.cutOff {
		return !m.stopped && m.servesUntil != 0
	}
	return !m.stopped && q.leader != noLeader
}

// IsCutOff reports whether a member has been isolated, and not healed.
func (q *Quorum) IsCutOff(member int) bool { return q.cl.members[member].cutOff }

// Epoch rises with each leader.
func (q *Quorum) Epoch() int64 { return q.cl.zxid >> 32 }

// IsWhole reports whether there is a leader, and no member is cut off.
func (q *Quorum) IsWhole() bool {
	return q.leader != noLeader && !slices.ContainsFunc(q.cl.members, func(m member) bool { return m.cutOff })
}

// Commits reports whether a write can be committed now.
func (q *Quorum) Commits() bool {
	return q.leader != noLeader && !q.cl.members[q.leader].cutOff && q.isMajority((*member).inTouch)
}

// Answers reports whether c's member can answer a request now. If not, the request waits.
func (q *Quorum) Answers(c *Conn, op proto.Op, resumes bool) bool {
	switch m := c.member; {
	case m.reportsUntil == Never || !q.serves(m):
		return true
	case op == proto.OpSync, op == proto.OpConnect && resumes:
		return m.leads // A leader asks nobody.
	}
	return op != proto.OpConnect && !op.TakesZxid()
}

func (q *Quorum) isMajority(counts func(*member) bool) bool {
	count := 0
	for i := range q.cl.members {
		if counts(&q.cl.members[i]) {
			count++
		}
	}
	return count > len(q.cl.members)/2
}

// SetElectionTime applies to the elections that begin from now on.
func (q *Quorum) SetElectionTime(d time.Duration) { q.electionTime = d }

// Stop halts a member. If it led, or the quorum goes with it, every connection drops.
func (q *Quorum) Stop(member int, now time.Duration) {
	m := &q.cl.members[member]
	m.stopped = true
	m.leaveEpoch()
	q.review(now)
}

// Start brings a member back, up to date.
func (q *Quorum) Start(member int, now time.Duration) {
	q.cl.members[member].stopped = false
	q.review(now)
}

// Isolate cuts a member off from the others, in silence. Until they time out,
// it and they go on as if nothing had happened.
func (q *Quorum) Isolate(member int, now time.Duration) {
	m, tick := &q.cl.members[member], q.cl.cfg.Tick
	if m.cutOff {
		return
	}
	switch {
	case !q.serves(m):
		m.servesUntil = 0
	case len(q.cl.members) == 1:
		m.servesUntil = Never
	case m.leads:
		m.catchUp()
		m.servesUntil = now + SyncLimit*tick + tick*9/10 // It counts its followers only once a tick.
	default:
		m.servesUntil = now + SyncLimit*tick
	}
	_, m.zxidAtCut = q.cl.view(m)
	m.cutOff, m.cutAt, m.lastSessionAtCut = true, now, q.cl.lastSession
	m.heardSinceCut = make(map[int64]time.Duration)
	q.review(now)
}

// Depose isolates the leader, and has the others notice at once.
func (q *Quorum) Depose(now time.Duration) {
	if q.leader != noLeader {
		q.Isolate(q.leader, now)
		q.Elect(now)
	}
}

// Heal undoes Isolate. A member that has missed an election starts afresh.
func (q *Quorum) Heal(member int, now time.Duration) {
	m := &q.cl.members[member]
	if !m.cutOff {
		return
	}
	if m.outdated || m.servesUntil == 0 {
		m.leaveEpoch()
	}
	m.cutOff = false
	if !m.lags {
		m.catchUp()
	}
	q.review(now)
}

// Elect drops the connections of every member that hears of it. Given a quorum,
// the next member then leads a new epoch, in which every session's timer starts afresh.
func (q *Quorum) Elect(now time.Duration) {
	q.leader = noLeader
	for i := range q.cl.members {
		if m := &q.cl.members[i]; m.cutOff {
			m.outdated = true
		} else {
			m.leaveEpoch()
		}
	}
	q.review(now)
}

// review follows every change: it starts or ends an election, and notes whose reports the leader gets.
func (q *Quorum) review(now time.Duration) {
	members := q.cl.members
	isCounted := func(m *member) bool { return m.inTouch() || q.serves(m) && !m.outdated }
	switch {
	case q.leader != noLeader && (!members[q.leader].leads || !q.isMajority(isCounted)):
		q.Elect(now)
		return
	case q.leader != noLeader:
	case !q.isMajority((*member).inTouch):
		q.electedAt, q.lastLeader = Never, noLeader
	case q.electedAt == Never && len(members) > 1 && q.electionTime > 0:
		q.electedAt = now + q.electionTime
	case q.electedAt == Never || q.electedAt <= now:
		q.beginEpoch(now)
	}
	commits := q.Commits()
	q.steady = commits && q.due() == Never
	for i := range members {
		if m := &members[i]; !commits || !m.inTouch() {
			m.reportsUntil = min(m.reportsUntil, now)
		} else if m.reportsUntil != Never {
			q.reportsDue = true
		}
	}
}

func (q *Quorum) beginEpoch(now time.Duration) {
	cl := q.cl
	for i := range cl.members {
		if m := &cl.members[i]; m.inTouch() {
			m.leaveEpoch() // It may have served reads without a quorum.
		}
	}
	q.leader = (q.lastLeader + 1) % len(cl.members)
	for !cl.members[q.leader].inTouch() {
		q.leader = (q.leader + 1) % len(cl.members)
	}
	q.lastLeader, q.electedAt, cl.members[q.leader].leads = q.leader, Never, true
	if len(cl.members) > 1 {
		cl.zxid = (cl.zxid>>32 + 1) << 32
	}
	cl.sessions.extendAll(now)
}

// due is when a member next gives up, or an election ends.
func (q *Quorum) due() time.Duration {
	due := min(q.electedAt, q.leaderMissedAt())
	for i := range q.cl.members {
		if m := &q.cl.members[i]; m.cutOff && m.servesUntil != 0 {
			due = min(due, m.servesUntil)
		}
	}
	return due
}

func (q *Quorum) advance(now time.Duration) {
	if now < q.due() {
		return
	}
	for i := range q.cl.members {
		if m := &q.cl.members[i]; m.cutOff && m.servesUntil <= now {
			m.leaveEpoch()
		}
	}
	if q.leaderMissedAt() <= now {
		q.Elect(now)
	}
	q.review(now)
}

func (q *Quorum) leaderMissedAt() time.Duration {
	if q.leader == noLeader || !q.cl.members[q.leader].cutOff || len(q.cl.members) == 1 {
		return Never
	}
	return q.cl.members[q.leader].cutAt + SyncLimit*q.cl.cfg.Tick
}

// resumeReports follows the expiries, which a leader does not put off for the followers that it could not hear.
func (q *Quorum) resumeReports(now time.Duration) {
	if !q.reportsDue || !q.Commits() {
		return
	}
	q.reportsDue = false
	for i := range q.cl.members {
		if m := &q.cl.members[i]; m.inTouch() && m.reportsUntil != Never {
			q.cl.sessions.takeLateReport(m, now)
			m.reportsUntil = Never
		}
	}
}
