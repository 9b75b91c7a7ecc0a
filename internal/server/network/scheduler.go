package network

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/internal/server/loop"
)

// Scheduler has hosts whose links deliver only when told to. Its methods take the loop's lock.
type Scheduler struct {
	// Recut, if set, is asked under the loop's lock whether a process's write is to arrive as what says. The draw picks where to cut.
	Recut func(from *Host, what string) (draw uint64, ok bool)

	loop     *loop.Loop
	protocol Protocol
	wake     func()

	hosts      int
	outdated   []*Host // whose moves have to be listed again
	stepwise   scheduled
	unattended scheduled
	step       uint64 // counts calls of Relist
	deliveries int    // to clients, with no move
	tied       bool
	hasNews    bool // something has been sent to a process
}

// NewScheduler returns one that calls wake, which must not block, when there may be a new move.
func NewScheduler(l *loop.Loop, protocol Protocol, wake func()) *Scheduler {
	s := &Scheduler{loop: l, protocol: protocol, wake: wake, step: 1}
	s.stepwise, s.unattended = scheduled{s, false}, scheduled{s, true}
	return s
}

// AddHost makes h, which must be zero, the next of s's hosts. The caller holds the lock.
func (s *Scheduler) AddHost(h *Host) {
	h.Init(s.loop)
	h.policy, h.timers.Host = &s.stepwise, s.hosts
	s.hosts++
	s.outdated = append(s.outdated, h)
}

// SetUnattended lets h's links deliver with no moves, or ends that. The caller holds the lock.
func (s *Scheduler) SetUnattended(h *Host, unattended bool) {
	h.policy = &s.stepwise
	if unattended {
		h.policy = &s.unattended
	}
}

// Move is the delivery of one message. It is valid until any move is taken.
type Move struct {
	Link      *Link
	Direction Direction
	Slot      int // tells apart a host's moves in one direction

	index   int
	message Message
}

// Relist brings each [Host.Moves] up to date, and calls changed for the hosts whose moves may differ.
// Call it once a step, when every other goroutine is blocked: messages that a link gets
// between two calls have raced, and may be taken in any order.
func (s *Scheduler) Relist(changed func(*Host)) {
	s.loop.Hold()
	defer s.loop.Release()
	s.step++
	for _, h := range s.outdated {
		h.moves, h.listedBy = s.appendMoves(h.moves[:0], h), s
		changed(h)
	}
	s.outdated = s.outdated[:0]
}

func (s *Scheduler) appendMoves(moves []Move, h *Host) []Move {
	for i, l := 0, h.links[Up].first; l != nil; i, l = i+1, l.neighbours[Up].after {
		if l.canDeliver(Down) {
			moves = append(moves, Move{l, Down, i, 0, l.queues[Down].all()[0]})
		}
		if l.canDeliver(Up) {
			for j, m := range s.racing(l) {
				moves = append(moves, Move{l, Up, i<<16 | j, j, m})
			}
		}
	}
	return moves
}

// racing returns the messages that may go up first. It sorts them, since their
// order in the queue is up to Go's scheduler.
func (s *Scheduler) racing(l *Link) []Message {
	all := l.queues[Up].all()
	if len(all) == 1 {
		return all
	}
	batch, n := all[0].envelope().Batch, 1
	for n < len(all) && batch != 0 && all[n].envelope().Batch == batch {
		n++
	}
	slices.SortStableFunc(all[:n], s.compare)
	return all[:n]
}

func (s *Scheduler) compare(a, b Message) int {
	if order := s.protocol.Compare(a, b); order != 0 {
		return order
	}
	s.tied = true
	first, second := a.envelope().Caller, b.envelope().Caller
	if first == nil || second == nil {
		return 0
	}
	return cmp.Compare(first.Goroutine, second.Goroutine)
}

// TakeNews reports whether anything but background traffic has been sent to a process since it was last called.
func (s *Scheduler) TakeNews() bool {
	s.loop.Hold()
	defer s.loop.Release()
	hasNews := s.hasNews
	s.hasNews = false
	return hasNews
}

// Tied reports whether messages have raced that only their callers tell apart.
func (s *Scheduler) Tied() bool {
	s.loop.Hold()
	defer s.loop.Release()
	return s.tied
}

// Take makes a move, and says what it touched on a server. If it is quiet, no
// client has a goroutine that it can have woken.
func (s *Scheduler) Take(m Move) (touched Access, quiet bool) {
	s.loop.Hold() // No time has passed since Relist.
	defer s.loop.Release()
	deliveries := s.deliveries
	m.Link.deliver(m.Direction, m.index)
	if m.Direction == Up {
		m.Link.touch()
		touched = s.protocolOf(m.Link).Footprint(m.message)
	}
	s.loop.Settle()
	_, mayBeWriting := m.Link.client.(*Stream)
	return touched, m.Direction == Up && !mayBeWriting && !m.Link.JoinsPeers() && s.deliveries == deliveries
}

func (s *Scheduler) protocolOf(l *Link) Protocol {
	if l.JoinsPeers() {
		return plainBytes{}
	}
	return s.protocol
}

// Traits are those of the message that m delivers. It needs no lock.
func (s *Scheduler) Traits(m *Move) Traits {
	if m.message == EOF {
		return Traits{}
	}
	return s.protocolOf(m.Link).Traits(m.Direction, m.message)
}

// Site is that of the message that m delivers. It needs no lock.
func (s *Scheduler) Site(m *Move) Site {
	if m.message == EOF {
		return Site{}
	}
	return s.protocolOf(m.Link).Site(m.Direction, m.message)
}

// Describe gives the message that m delivers. It needs no lock.
func (s *Scheduler) Describe(m *Move) string {
	if m.message == EOF {
		return "connection closed"
	}
	return s.protocolOf(m.Link).Describe(m.Direction, m.message)
}

// Message is what m delivers.
func (m *Move) Message() Message { return m.message }

// Callers is the stack of the call behind a message that goes up, if that is known.
func (m *Move) Callers() []uintptr {
	if caller := m.message.envelope().Caller; m.Direction == Up && caller != nil {
		return caller.Stack
	}
	return nil
}

// InFlight describes the messages on some of h's links, less the background.
func (s *Scheduler) InFlight(h *Host, reach Reach) []string {
	s.loop.Hold()
	defer s.loop.Release()
	var texts []string
	for l := range h.linksWithin(reach) {
		for d := range l.queues {
			for _, m := range l.queues[d].all() {
				if m != EOF && !m.envelope().Background {
					texts = append(texts, s.protocolOf(l).Describe(Direction(d), m))
				}
			}
		}
	}
	slices.Sort(texts)
	return texts
}
