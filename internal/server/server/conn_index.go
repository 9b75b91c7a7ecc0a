package server

import (
	"cmp"
	"slices"
)

// connIndex has every connection that either end has open. Very many may be without
// a session at once, so those of a session are a linked list.
type connIndex struct {
	newest map[int64]*Conn // by session
	opened int
}

// siblings is a connection's place among those of its session.
type siblings struct{ older, newer *Conn }

func (x *connIndex) add(c *Conn) {
	c.siblings = siblings{older: x.newest[c.session]}
	if c.older != nil {
		c.older.newer = c
	}
	x.newest[c.session] = c
}

// remove may be called again.
func (x *connIndex) remove(c *Conn) {
	if c.older != nil {
		c.older.newer = c.newer
	}
	switch {
	case c.newer != nil:
		c.newer.older = c.older
	case c.older != nil:
		x.newest[c.session] = c.older
	case x.newest[c.session] == c:
		delete(x.newest, c.session)
	}
	c.siblings = siblings{}
}

// of returns a copy, so the caller may close them.
func (x *connIndex) of(session int64) (conns []*Conn) {
	if session != AllSessions {
		conns = appendWithOlder(nil, x.newest[session])
		slices.Reverse(conns)
		return conns
	}
	for _, c := range x.newest {
		conns = appendWithOlder(conns, c)
	}
	slices.SortFunc(conns, func(a, b *Conn) int { return cmp.Compare(a.Serial(), b.Serial()) })
	return conns
}

func appendWithOlder(conns []*Conn, c *Conn) []*Conn {
	for ; c != nil; c = c.older {
		conns = append(conns, c)
	}
	return conns
}
