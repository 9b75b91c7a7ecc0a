package realzk

// Freeze stops a running member with SIGSTOP, as a long collection would. It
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
