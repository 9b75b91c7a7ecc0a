package network

import (
	"iter"
	"slices"

	"github.com/zksim/zksim/internal/server/loop"
)

// Stall is the state of one direction of a link.
type Stall uint8

const (
	// Flowing delivers.
	Flowing Stall = iota
	// Silent holds what is sent.
	Silent
	// Blocked holds what is sent, and can block the sender too.
	Blocked
)

// Condition is what ails a host. The zero value is nothing.
type Condition struct {
	Stalls  [2]Stall // Up is what the host sends, and Down what it is sent
	Paused  bool     // both directions are blocked, and its timers are held back
	Partial []PartialStall
}

// Reach is some of a host's links, by their far ends. The zero value is all.
type Reach struct {
	Host    *Host
	Servers bool // every host that no scheduler steers
}

func (r Reach) has(far *Host) bool {
	return r == Reach{} || r.Host == far || r.Servers && far.Index() < 0
}

// PartialStall is a stall of one direction of some links.
type PartialStall struct {
	Reach     Reach
	Direction Direction
	Stall     Stall
}

// Host is a machine. Its links fail together.
type Host struct {
	loop    *loop.Loop
	policy  policy
	timers  loop.Group
	stalls  [2]Stall
	partial []PartialStall
	serial  uint64  // of its latest link or timer
	dials   int     // links that it has dialled
	links   [2]list // by the direction in which it sends: dialled, then accepted

	vanished bool // it has no power, and answers nothing

	// A scheduler keeps the moves of the links that the host has dialled, until one of those changes.
	moves    []Move
	listedBy *Scheduler // nil while moves is out of date
}

// Init makes h a host whose links deliver at once.
func (h *Host) Init(l *loop.Loop) {
	*h = Host{loop: l, policy: atOnce{}, timers: loop.Group{Host: -1}}
}

// Index counts a scheduler's hosts in the order they were made. It is -1 for any other.
func (h *Host) Index() int { return h.timers.Host }

// Moves are those that [Scheduler.Relist] last found for h, in a canonical order. It needs no lock.
func (h *Host) Moves() []Move { return h.moves }

// outdateMoves follows every change in what a link that h has dialled can deliver.
func (h *Host) outdateMoves() {
	if s := h.listedBy; s != nil {
		h.listedBy, s.outdated = nil, append(s.outdated, h)
	}
}

// nextSerial gives an order that is the same in every run, even if hosts race.
func (h *Host) nextSerial() uint64 {
	h.serial++
	return uint64(h.Index()+1)<<32 | h.serial
}

// Timer returns a timer that a pause of h holds back.
func (h *Host) Timer(fire func(), owner loop.Describer) loop.Timer {
	return loop.Timer{Fire: fire, Order: h.nextSerial(), Group: &h.timers, Owner: owner}
}

// Batch is the [Envelope.Batch] of a message that h sends now.
func (h *Host) Batch() uint64 { return h.policy.batch() }

// Dialled yields the links that h has opened, oldest first. The one that is yielded may be closed.
func (h *Host) Dialled() iter.Seq[*Link] { return h.links[Up].all(Up) }

// Accepted is Dialled for the links that others have opened to h.
func (h *Host) Accepted() iter.Seq[*Link] { return h.links[Down].all(Down) }

// Links yields Dialled, and then Accepted.
func (h *Host) Links() iter.Seq[*Link] {
	return func(yield func(*Link) bool) {
		for side := range h.links {
			for l := range h.links[side].all(Direction(side)) {
				if !yield(l) {
					return
				}
			}
		}
	}
}

// SetCondition applies to h's links, present and future.
func (h *Host) SetCondition(c Condition) {
	h.stalls, h.partial = c.Stalls, c.Partial
	if c.Paused {
		h.stalls = [2]Stall{Blocked, Blocked}
	}
	h.loop.SetPaused(&h.timers, c.Paused)
	h.ReviewLinks()
}

// stallBetween is the state of one direction, as client sees it. Only a pause
// keeps a host from itself.
func stallBetween(client, server *Host, d Direction) Stall {
	if client == server && !client.timers.Paused() {
		return Flowing
	}
	return max(client.stallTowards(server, d), server.stallTowards(client, d.reverse()))
}

func (h *Host) stallTowards(far *Host, d Direction) Stall {
	stall := h.stalls[d]
	for _, p := range h.partial {
		if p.Direction == d && p.Reach.has(far) {
			stall = max(stall, p.Stall)
		}
	}
	return stall
}

// IsCutFromServers reports whether anything ails h's links to all of them.
func (h *Host) IsCutFromServers() bool {
	return h.IsStalled() || slices.ContainsFunc(h.partial, func(p PartialStall) bool { return p.Reach.Servers })
}

// IsPaused reports whether h is.
func (h *Host) IsPaused() bool { return h.timers.Paused() }

// IsStalled reports whether anything ails h's own links.
func (h *Host) IsStalled() bool { return h.stalls != [2]Stall{} }

// Recover ends h's stalls and pause at once, and drops the timers that came due meanwhile.
func (h *Host) Recover() {
	h.stalls, h.partial, h.timers = [2]Stall{}, nil, loop.Group{Host: h.Index()}
}

// ReviewLinks has each of h's links look at what it may deliver now.
func (h *Host) ReviewLinks() {
	for l := range h.Links() {
		l.changed()
	}
}

// Disconnect breaks h's links, and loses what is in flight.
func (h *Host) Disconnect() { h.DisconnectFrom(Reach{}) }

// DisconnectFrom is Disconnect for some of them.
func (h *Host) DisconnectFrom(reach Reach) {
	for l := range h.linksWithin(reach) {
		l.Sever()
	}
}

// linksWithin leaves out those from h to itself.
func (h *Host) linksWithin(reach Reach) iter.Seq[*Link] {
	return func(yield func(*Link) bool) {
		for l := range h.Links() {
			far := l.hosts[Down]
			if far == h {
				far = l.hosts[Up]
			}
			if far != h && reach.has(far) && !yield(l) {
				return
			}
		}
	}
}

// Activity is what a scheduler may want to know of a host's links.
type Activity struct {
	Open   int // links that it has dialled and not closed
	Dials  int // grows with each new link
	Unread int // messages on their way to it
}

// Activity describes h now.
func (h *Host) Activity() Activity {
	a := Activity{Dials: h.dials}
	for l := range h.Dialled() {
		a.Unread += l.queues[Down].len()
		if !l.clientClosed {
			a.Open++
		}
	}
	return a
}
