package guide

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

// longestTracked is the step after which a run shows no more places.
const longestTracked = 5000

// sighting is a process at some step of a run, with the ways in which that can be told from other such.
type sighting struct {
	spot
	message form.Hash // that is next, or the reply after which the process waits
	turn    form.Hash // that, with what led up to it
	history form.Hash // the faults so far
	goals   int

	isCall, isAftermath  bool // the latter if its process was lately struck
	isStart              bool
	now                  time.Duration
	isWrite, changesFile bool
}

// trail is how a process has come to where it is.
type trail struct {
	role     form.Hash
	reply    form.Hash // the latest to a call
	sinceHit int       // replies since it was struck
	struck   bool
	moved    bool // since it was last sighted at rest
}

// recentCalls is for how many calls a fault is still recent.
const recentCalls = 4

// tracker notes the sightings of one run.
type tracker struct {
	trails    []trail
	history   form.Hash
	goals     int
	latest    time.Duration // when a message was last delivered
	contended int           // steps that had rivals
	resting   int           // the first sighting whose lull is not known yet
	sightings []sighting
}

func (t *tracker) begin() {
	*t = tracker{trails: t.trails[:0], sightings: t.sightings[:0]}
}

// before precedes a step.
func (t *tracker) before(v sched.View, s sched.Step) {
	for len(t.trails) < v.Processes() {
		t.trails = append(t.trails, trail{role: v.Process(int32(len(t.trails))).Role})
	}
	if len(v.Options()) > 1 {
		t.contended++
	}
	t.resting = len(t.sightings)
	switch {
	case v.Taken() >= longestTracked || s.Fault == sched.Stall:
	case s.Kind == sched.StepFault:
		t.noteFault(v, s)
	case s.Kind == sched.StepTime && !s.Lingers():
		t.sightResting(v)
	case s.Kind == sched.StepResume && v.Process(s.Who).Started:
		t.sightResuming(v, s)
	case s.Kind == sched.StepResume && v.Members() > 1:
		first := t.add(v, v.Taken(), s.Who)
		first.isStart, first.message, first.turn = true, first.role, first.role
	}
}

func (t *tracker) noteFault(v sched.View, s sched.Step) {
	var role form.Hash
	if !s.Fault.HitsMembers() {
		p := &t.trails[s.Who]
		role, p.struck, p.sinceHit = p.role, true, 0
		if s.Fault == sched.Crash {
			p.reply = form.HashOf("a new life")
		}
	}
	kind := s.Fault
	if kind == sched.Partition {
		kind = sched.Delay // Their lengths matter more.
	}
	t.history += role.And(uint64(kind)).And(uint64(lengthOf(s, v.SessionTimeout(s))))
	for i := range t.trails {
		t.trails[i].moved = true
	}
}

// sightResting sights each process that has come to rest, and in turn one that has been resting.
func (t *tracker) sightResting(v sched.View) {
	turn := int(form.Mix(uint64(v.Taken())) % uint64(len(t.trails)))
	for who := range t.trails {
		if (t.trails[who].moved || who == turn) && v.Process(int32(who)).Running {
			t.sightAtRest(v, int32(who))
		}
	}
}

func (t *tracker) sightResuming(v sched.View, step sched.Step) {
	change := v.Site(sched.Find(v.Options(), step)).Form
	if change == 0 {
		t.sightAtRest(v, step.Who)
		return
	}
	s := t.add(v, v.Taken(), step.Who)
	s.changesFile, s.message, s.turn = true, change, change.And(uint64(t.trails[step.Who].reply))
}

func (t *tracker) sightAtRest(v sched.View, who int32) {
	p := &t.trails[who]
	p.moved = false
	s := t.add(v, v.Taken(), who)
	s.message, s.turn = p.reply.And(0), p.reply.And(0)
}

func (t *tracker) add(v sched.View, at int, who int32) *sighting {
	p := &t.trails[who]
	t.sightings = append(t.sightings, sighting{
		spot:    spot{at: int32(at), victim: who, faults: int32(v.Faults()), role: p.role},
		history: t.history, goals: t.goals, isAftermath: p.struck && p.sinceHit < recentCalls, now: v.Now(),
	})
	return &t.sightings[len(t.sightings)-1]
}

// after follows a step.
func (t *tracker) after(v sched.View) {
	c := v.Latest()
	for i := t.resting; i < len(t.sightings); i++ {
		t.sightings[i].lull = v.Now() - c.At
	}
	if way := wayOf(c.Step); way != 0 && v.Taken() <= longestTracked {
		t.sightMessage(v, c, way)
	}
	if c.Kind == sched.StepResume {
		t.trails[c.Who].moved = true
	}
	t.goals = v.Goals()
}

func (t *tracker) sightMessage(v sched.View, c sched.Choice, way sched.Ways) {
	p, s := &t.trails[c.Who], t.add(v, v.Taken()-1, c.Who)
	s.way, s.isWrite, s.isCall = way, c.Site.Writes != 0, c.Site.Call != 0 || c.Site.Writes != 0
	s.message, s.turn, p.moved = c.Site.Form, c.Site.Form, true
	if s.isCall {
		s.turn = s.message.And(uint64(p.reply))
	}
	t.latest = c.At
	if s.isCall && way == sched.Down {
		p.reply = c.Site.Form
		p.sinceHit++
	}
}

func (s *sighting) stance() stance {
	switch {
	case s.isStart:
		return starting
	case s.changesFile:
		return changingFile
	case s.way == 0:
		return resting
	case !s.isWrite:
		return reading
	case s.way == sched.Up:
		return sendingWrite
	}
	return awaitingWrite
}
