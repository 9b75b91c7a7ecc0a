package realzk

import (
	"fmt"
	"time"
)

// AwaitReport returns just after a follower has answered the leader's ping,
// which is when it reports the sessions that it has heard from. The next report
// comes half a tick later. It needs [Relayed], and an ensemble that is nearly idle.
func (c *Cluster) AwaitReport(follower int) {
	c.t.Helper()
	select {
	case <-c.relays().nextReport(follower):
	case <-time.After(startTimeout):
		c.check(fmt.Errorf("member %d has not answered a ping for %v", follower, startTimeout))
	}
}

// ExpiryAfter returns when the leader would expire a session whose timeout runs
// out at deadline: it rounds up to a tick of its own clock.
func (c *Cluster) ExpiryAfter(deadline time.Time) time.Time {
	c.t.Helper()
	now, err := javaClock()
	c.check(err)
	pastTick := (now + time.Until(deadline)) % c.tick
	return deadline.Add(c.tick - pastTick)
}
