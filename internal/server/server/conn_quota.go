package server

import (
	"errors"
	"net/netip"
)

// connQuota keeps open connections within maxCnxns and maxClientCnxns. It counts nothing if there is no limit.
type connQuota struct {
	cfg  *Config
	used map[origin]int
}

// origin is what a limit applies to. The zero address stands for all of a member's.
type origin struct {
	member  int
	address netip.Addr
}

func (q *connQuota) limited() bool { return q.cfg.MaxCnxns > 0 || q.cfg.MaxClientCnxns > 0 }

// take counts c, or names the limit that has no room for it.
func (q *connQuota) take(c *Conn) error {
	switch {
	case !q.limited():
		return nil
	case q.isFull(origin{member: c.member}, q.cfg.MaxCnxns):
		return errors.New("its member has maxCnxns open already")
	case q.isFull(origin{c.member, c.from.Addr()}, q.cfg.MaxClientCnxns):
		return errors.New("its address has maxClientCnxns open already")
	}
	q.count(c, 1)
	return nil
}

func (q *connQuota) release(c *Conn) {
	if q.limited() && !c.surplus {
		q.count(c, -1)
	}
}

func (q *connQuota) isFull(from origin, limit int) bool { return limit > 0 && q.used[from] >= limit }

func (q *connQuota) count(c *Conn, change int) {
	if q.used == nil {
		q.used = make(map[origin]int)
	}
	q.used[origin{member: c.member}] += change
	q.used[origin{c.member, c.from.Addr()}] += change
}
