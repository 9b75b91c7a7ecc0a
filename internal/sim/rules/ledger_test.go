package rules

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// story writes a history of two services and one name, a second at a time. Each has its index plus one for a session, until that expires.
type story struct {
	Ledger
	at       time.Duration
	sessions [2]int64
}

func newStory() *story {
	s := &story{sessions: [2]int64{1, 2}}
	for who, session := range s.sessions {
		s.tell(Event{Kind: Started, Process: who})
		s.tell(Event{Kind: Opened, Process: who, Session: session})
	}
	return s
}

func (s *story) tell(e Event) {
	s.at += time.Second
	e.At = s.at
	s.Add(&e)
}

func (s *story) call(who int, req proto.Request, code proto.Code) {
	e := Event{Process: who, Session: s.sessions[who], Request: &req}
	for _, e.Kind = range []Kind{Sent, Arrived, Committed, Heard} {
		if e.Kind == Committed {
			e.Reply = &proto.Reply{Op: req.Op, Path: req.Path, Err: code}
		}
		if e.Kind != Committed || req.Op.IsWrite() {
			s.tell(e)
		}
	}
}

func (s *story) create(who int) *story {
	s.call(who, proto.Request{Op: proto.OpCreate, Path: "/n", Flags: zk.FlagEphemeral}, proto.OK)
	return s
}

func (s *story) delete(who int, version int32) *story {
	s.call(who, proto.Request{Op: proto.OpDelete, Path: "/n", Version: version}, proto.OK)
	return s
}

func (s *story) watch(who int, code proto.Code) *story {
	s.call(who, proto.Request{Op: proto.OpExists, Path: "/n", Watch: true}, code)
	return s
}

func (s *story) expireFirst() *story {
	const who = 0
	s.tell(Event{Kind: Expired, Session: s.sessions[who]})
	s.sessions[who] += 10
	s.tell(Event{Kind: Opened, Process: who, Session: s.sessions[who]})
	return s
}

// breach judges s by the norms of a clean story.
func (s *story) breach(clean *story) Rule {
	m := Moment{Now: time.Hour, Processes: []Process{{"a", true, true}, {"b", true, true}}}
	norms := clean.Norms(m, time.Minute, true)
	m.Norms = func() *Norms { return norms }
	for _, f := range []*Finding{s.Misstep(m), s.Neglect(m, time.Minute)} {
		if f != nil {
			return f.Rule
		}
	}
	return ""
}

func TestTheRulesGoByTheHistoryAndTheNorms(t *testing.T) {
	keeps := func() *story { return newStory().create(0) }
	releases := keeps().delete(0, -1)
	succeeded := func() *story { return keeps().expireFirst().create(1) }
	for name, c := range map[string]struct {
		run, clean *story
		want       Rule
	}{
		"it goes on without":          {keeps().expireFirst(), keeps(), LostRegistration},
		"it has made it again":        {keeps().expireFirst().create(0), keeps(), ""},
		"it looks out for it":         {keeps().expireFirst().watch(0, proto.NoNode), keeps(), ""},
		"it was only a lock":          {keeps().expireFirst(), releases, ""},
		"another has the name":        {succeeded(), keeps(), ""},
		"it releases the next holder": {succeeded().delete(0, -1), releases, ForeignDelete},
		"it has looked first":         {succeeded().watch(0, proto.OK).delete(0, -1), releases, ""},
		"it gives a version":          {succeeded().delete(0, 0), releases, ""},
		"anyone may delete it":        {succeeded().delete(0, -1), keeps().delete(1, -1), ""},
	} {
		if got := c.run.breach(c.clean); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
