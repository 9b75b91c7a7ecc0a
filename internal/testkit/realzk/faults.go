package realzk

import "errors"

// Relayed routes the quorum and election links between members through relays,
// so that they can be cut. Clients still reach every member directly.
func Relayed() Option { return func(c *config) { c.relayed = true } }

func (c *Cluster) relays() *network {
	c.t.Helper()
	if c.network == nil {
		c.check(errors.New("the links between members need the option Relayed"))
	}
	return c.network
}

// Silence holds back all that one member sends to another, hang-ups included,
// until Heal. As with TCP, neither can open a new connection to the other.
func (c *Cluster) Silence(from, to int) {
	c.t.Helper()
	c.relays().silence(from, to)
}

// Cut is Silence in both directions.
func (c *Cluster) Cut(a, b int) {
	c.t.Helper()
	c.Silence(a, b)
	c.Silence(b, a)
}

// Isolate cuts a member off from all the others.
func (c *Cluster) Isolate(member int) {
	c.t.Helper()
	for _, other := range c.Others(member) {
		c.Cut(member, other)
	}
}

// Reset ends the connections between two members for the first only. The peer
// hears silence on them until Heal. Unless the two are cut, they can connect again.
func (c *Cluster) Reset(member, peer int) {
	c.t.Helper()
	c.relays().reset(member, peer)
}

// Depose isolates the leader and returns its index. The followers see a reset,
// and elect another at once. The leader hears silence, and goes on serving its
// clients for up to syncLimit ticks.
func (c *Cluster) Depose() int {
	c.t.Helper()
	leader := c.Leader()
	if leader < 0 {
		c.check(errors.New("no leader to depose"))
	}
	c.Isolate(leader)
	for _, follower := range c.Others(leader) {
		c.Reset(follower, leader)
	}
	return leader
}

// Heal mends every link: what was held back arrives, and the peer of a Reset
// hears of it. Leader then waits for the ensemble to settle.
func (c *Cluster) Heal() {
	c.t.Helper()
	c.relays().heal()
}

// Freeze stops a running member with SIGSTOP, as a long garbage collection would. It
// still accepts connections, and answers nothing.
func (c *Cluster) Freeze(member int) {
	c.t.Helper()
	m := c.members[member]
	c.check(suspend(m.process))
	m.frozen = true
}

// Thaw lets a member run again, if it is frozen.
func (c *Cluster) Thaw(member int) {
	c.t.Helper()
	if m := c.members[member]; m.frozen {
		c.check(resume(m.process))
		m.frozen = false
	}
}
