package server

import (
	"cmp"
	"errors"
	"maps"
	"net/netip"
	"slices"
)

// connIndex has every connection that either end has open.
type connIndex struct {
	bySession map[int64][]*Conn
	opened    int
}

func (x *connIndex) add(c *Conn) { x.bySession[c.session] = append(x.bySession[c.session], c) }

func (x *connIndex) remove(c *Conn) {
	rest := slices.DeleteFunc(x.bySession[c.session], func(other *Conn) bool { return other == c })
	if len(rest) == 0 {
		delete(x.bySession, c.session)
	} else {
		x.bySession[c.session] = rest
	}
}

// of returns a copy, so the caller may close them.
func (x *connIndex) of(session int64) []*Conn {
	if session != AllSessions {
		return slices.Clone(x.bySession[session])
	}
	all := slices.Concat(slices.Collect(maps.Values(x.bySession))...)
	slices.SortFunc(all, func(a, b *Conn) int { return cmp.Compare(a.Serial(), b.Serial()) })
	return all
}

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
