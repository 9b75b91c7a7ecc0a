package server

import (
	"errors"
	"net/netip"

	"github.com/zksim/zksim/internal/server/network"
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
	machine int
}

func (c *Conn) origin() origin { return origin{c.member, c.from.Addr(), c.machine} }

// IsSurplus reports whether c is over a limit, and so will not be served.
func (c *Conn) IsSurplus() bool { return c.surplus }

// Guest is a client that may dial from the local host on behalf of a scheduler's.
type Guest interface {
	// Machine is the index of that host, or -1.
	Machine() int
}

func machineOf(client network.ClientEnd, from *network.Host) int {
	if guest, ok := client.(Guest); ok && from.Index() < 0 {
		return guest.Machine()
	}
	return from.Index()
}

// LimitsConnections reports whether a member can be full.
func (cfg *Config) LimitsConnections() bool { return cfg.MaxCnxns > 0 || cfg.MaxClientCnxns > 0 }

func (q *connQuota) counts(c *Conn) bool {
	return q.cfg.LimitsConnections() && (c.machine >= 0 || !q.cfg.LimitsMachines)
}

// take counts c, or names the limit that has no room for it.
func (q *connQuota) take(c *Conn) error {
	switch {
	case !q.counts(c):
		return nil
	case q.isFull(origin{member: c.member}, q.cfg.MaxCnxns):
		return errors.New("its member has maxCnxns open already")
	case q.isFull(c.origin(), q.cfg.MaxClientCnxns):
		return errors.New("its address has maxClientCnxns open already")
	}
	q.count(c, 1)
	return nil
}

func (q *connQuota) release(c *Conn) {
	if q.counts(c) && !c.surplus {
		q.count(c, -1)
	}
}

func (q *connQuota) isFull(from origin, limit int) bool { return limit > 0 && q.used[from] >= limit }

func (q *connQuota) count(c *Conn, change int) {
	if q.used == nil {
		q.used = make(map[origin]int)
	}
	q.used[origin{member: c.member}] += change
	q.used[c.origin()] += change
}
