package lease_test

import (
	"math/rand/v2"
	"os"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/client/lease"
)

// follower is a model of a client, a follower and a leader, as ZooKeeper's
// Learner, LearnerHandler and Leader have them. Four ordered channels join them,
// and each stalls at random. The tick is as long as the timeout allows.
type follower struct {
	random *rand.Rand
	now    time.Duration
	keeper *lease.Keeper

	toFollower, toLeader, fromLeader, toClient channel
	unreported                                 bool          // the follower has heard from the client
	touchedAt                                  time.Duration // on the leader
}

type channel struct {
	stalledUntil time.Duration
	queue        []func()
}

func (c *channel) send(arrive func()) { c.queue = append(c.queue, arrive) }

func (m *follower) request(trip lease.Trip, answered func()) {
	m.toFollower.send(func() {
		m.unreported = true
		if trip == lease.Read {
			m.toClient.send(answered)
			return
		}
		m.toLeader.send(func() {
			if m.now >= m.touchedAt+timeout && trip == lease.Commit {
				return // The session has expired. A Sync would not show it.
			}
			m.fromLeader.send(func() {
				m.toClient.send(answered)
			})
		})
	})
}

func (m *follower) ping() {
	m.fromLeader.send(func() {
		reported := m.unreported
		m.unreported = false
		m.toLeader.send(func() {
			if reported && m.now < m.touchedAt+timeout {
				m.touchedAt = m.now
			}
		})
	})
}

const step = 10 * time.Millisecond

func (m *follower) advance() {
	m.now += step
	if m.now%(timeout/4) == 0 {
		m.ping()
	}
	if m.keeper.HeartbeatDue() <= m.now {
		m.request(m.keeper.BeginHeartbeat(m.now), func() { m.keeper.EndHeartbeat(true, m.now) })
	}
	if m.random.IntN(200) == 0 {
		trip, stamp := lease.Trip(m.random.IntN(2)), m.keeper.Stamp(m.now)
		m.request(trip, func() { m.keeper.Answered(trip, stamp, m.now) })
	}
	for _, c := range []*channel{&m.toFollower, &m.toLeader, &m.fromLeader, &m.toClient} {
		if len(c.queue) > 0 && m.now >= c.stalledUntil && m.random.IntN(12) == 0 {
			c.stalledUntil = m.now + time.Duration(m.random.Int64N(int64(timeout)))
		}
		if len(c.queue) > 0 && m.now >= c.stalledUntil {
			arrive := c.queue[0]
			c.queue = c.queue[1:]
			arrive()
		}
	}
}

func TestNoLeaseIsInForceOnceTheLeaderMayExpireTheSession(t *testing.T) {
	closest, renewed := lease.Never, 0
	seeds := uint64(300)
	if os.Getenv("CI") == "true" {
		seeds = 1500
	}
	for seed := range seeds {
		m := &follower{random: rand.New(rand.NewPCG(seed, 0)), keeper: greetedKeeper()}
		keepsLeases := seed%2 == 0 // Only such a client sends reads.
		for m.now < 4*timeout && m.now < m.touchedAt+timeout {
			m.advance()
			l := m.keeper.Open(1, m.now)
			if l.Err() != nil {
				continue
			}
			closest = min(closest, m.touchedAt+timeout-m.keeper.WakeAt())
			if m.now > timeout {
				renewed++
			}
			if !keepsLeases {
				m.keeper.Release(l, nil, m.now)
			}
		}
	}
	if closest != timeout/20 || renewed == 0 {
		t.Errorf("a lease was to end only %v before its session could; leases were renewed at %d steps", closest, renewed)
	}
}
