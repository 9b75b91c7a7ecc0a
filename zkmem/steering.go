package zkmem

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/core"
)

// Steering is the seam through which a scheduler runs a server: the links of
// its hosts deliver, its members apply writes and its timers ring only when
// told to. Package sim is built on it. A test has no need of it.
type Steering struct {
	s        *Server
	wake     func()
	identify func() *Caller

	hosts   []*Host
	admin   *Client
	batch   uint64        // counts calls of Moves
	awaited time.Duration // the alarm that the scheduler last learned of
	tied    bool
	upkeep  []Alarm
}

// Caller is who made a fake's call.
type Caller struct {
	Goroutine int64 // it orders racing calls that are otherwise alike
	Stack     []uintptr
}

// Steer makes a steered server. It calls wake, which must not block, when there
// may be a new move or an earlier alarm. It calls identify, if that is not nil,
// within each call of a fake.
func Steer(wake func(), identify func() *Caller, opts ...Option) *Steering {
	s := New(opts...)
	s.steering = &Steering{s: s, wake: wake, identify: identify, batch: 1}
	for i := range s.Members() {
		s.cluster.SetLag(i, s.Members() > 1)
	}
	return s.steering
}

// Server is the server that st steers.
func (st *Steering) Server() *Server { return st.s }

// Admin is a client that no fault or ACL stops, and whose calls apply at once on every member.
func (st *Steering) Admin() *Client {
	st.s.lock()
	defer st.s.unlock()
	if st.admin == nil {
		st.admin = &Client{st.s.newFake(core.SideDoor, nil), context.Background()}
	}
	return st.admin
}

// AdminCalls counts the requests that Admin has made.
func (st *Steering) AdminCalls() int64 {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	if st.admin == nil || st.admin.f.link == nil {
		return 0
	}
	return st.admin.f.link.traffic.received
}

// Tied reports whether requests have raced that only their callers tell apart.
func (st *Steering) Tied() bool {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	return st.tied
}

// Settled reports whether every session has its connection, and every fake its session.
func (st *Steering) Settled() bool {
	if slices.ContainsFunc(st.s.Sessions(), func(s Session) bool { return !s.Connected }) {
		return false
	}
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	for f := range st.s.fakes {
		if !f.attached {
			return false
		}
	}
	return true
}

// NextAlarm is when Ring will next have something to do, as the time since Steer.
func (st *Steering) NextAlarm() (at time.Duration, ok bool) {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	st.awaited = st.s.alarms.next()
	return st.awaited, st.awaited != core.Never
}

func (st *Steering) noteAlarms() {
	if next := st.s.alarms.next(); next < st.awaited {
		st.awaited = next
		st.wake()
	}
}

// Alarm is something that happened because time passed.
type Alarm struct {
	Host *Host // whom it concerns; nil for nobody
	Text string
}

// Ring rings the first alarm if it is due, and says what came of it.
func (st *Steering) Ring() []Alarm {
	s := st.s
	s.lock()
	defer s.unlock()
	if s.alarms.next() > s.now {
		return nil
	}
	st.upkeep = nil
	if a := s.alarms.heap[0]; a.order>>32 != 0 && (a.host == nil || !a.host.paused) {
		h := st.hosts[a.order>>32-1]
		st.upkeep = []Alarm{{h, h.describe(a)}}
	}
	s.alarms.ringNext(s.now)
	return st.upkeep
}

func (st *Steering) noteUpkeep(expired []int64, reaped []string) {
	for _, path := range reaped {
		st.upkeep = append(st.upkeep, Alarm{Text: "removes " + pathText(path) + ", which is empty"})
	}
	for _, session := range expired {
		alarm := Alarm{Text: fmt.Sprintf("session %s expires", sessionText(session))}
		if h := st.hostOf(session); h != nil {
			alarm = Alarm{h, "its session expires"}
		}
		st.upkeep = append(st.upkeep, alarm)
	}
}

func (st *Steering) hostOf(session int64) *Host {
	for _, h := range st.hosts {
		if slices.Contains(h.sessions, session) {
			return h
		}
	}
	return nil
}
