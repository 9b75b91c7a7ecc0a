package zksteer

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/rules"
)

// User is what ZooKeeper has seen of a machine.
type User struct {
	Sessions []int64       // all that it has had, oldest first
	Timeout  time.Duration // of the latest
	Member   int           // of its latest handshake
}

type user struct {
	User
	host       *network.Host
	nextMember int // to dial
	latest     *clients
}

// UserOf describes a machine now.
func (c *Cluster) UserOf(who int32) User {
	c.loop.Hold()
	defer c.loop.Release()
	return c.users[who].User
}

// LongestTimeout is that of any machine's latest session.
func (c *Cluster) LongestTimeout() (longest time.Duration) {
	c.loop.Hold()
	defer c.loop.Release()
	for _, u := range c.users {
		longest = max(longest, u.Timeout)
	}
	return longest
}

// userOf is the one that has had a session, or nil.
func (c *Cluster) userOf(session int64) *user {
	for _, u := range c.users {
		if slices.Contains(u.Sessions, session) {
			return u
		}
	}
	return nil
}

func (c *Cluster) noteSessionOf(u *user, conn *server.Conn) {
	u.Member = conn.Member()
	if s := conn.Session(); s != nil && !slices.Contains(u.Sessions, s.ID) {
		u.Sessions, u.Timeout = append(u.Sessions, s.ID), s.Timeout
		c.record(rules.Event{Kind: rules.Opened, Process: u.host.Index(), Session: s.ID})
	}
}

// Expire ends the sessions that a machine's links have or ask for.
func (c *Cluster) Expire(who int32) {
	c.loop.Lock()
	defer c.loop.Unlock()
	host := c.users[who].host
	for link := range host.Dialled() {
		if conn, ok := link.Server().(*server.Conn); ok && conn.Claimed() != 0 {
			c.srv.ExpireLocked(conn.Claimed())
		}
	}
	host.ReviewLinks()
}
