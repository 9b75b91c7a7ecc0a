package judge

import (
	"errors"
	"testing"
	"time"

	"pgregory.net/rapid"
)

var (
	errBug     = errors.New("the planted bug")
	errBlocked = errors.New("it needs a lock")
	limits     = Limits{StuckAfter: time.Hour, StepLimit: 1000, ServiceTime: 20 * time.Second, EventuallyWithin: time.Minute}
)

const sessionTimeout = 10 * time.Second

// span is when a check gives some answer. At other times it is true.
type span struct {
	from, to time.Duration
	answer   Answer
}

// testimony is what a check has said, and when.
type testimony struct {
	at     time.Duration
	answer Answer
}

type scriptedCheck struct {
	addedAt time.Duration
	spans   []span
	said    []testimony
}

// script is a Scene in which all that happens is known beforehand.
type script struct {
	history
	now         time.Duration
	checks      [Kinds][]*scriptedCheck // in the order of addedAt
	hasServices bool
	worksUntil  time.Duration
	mendsUntil  time.Duration
	lastTimer   func(now time.Duration) time.Duration
	tick        time.Duration // between two looks at most
}

func (s *script) Now() time.Duration              { return s.now }
func (s *script) TakeError() error                { return nil }
func (s *script) HasServices() bool               { return s.hasServices }
func (s *script) IsWorking() bool                 { return s.now < s.worksUntil }
func (s *script) IsMending() bool                 { return s.now < s.mendsUntil }
func (s *script) Settled() (bool, time.Duration)  { return true, 0 }
func (s *script) SessionTimeout() time.Duration   { return sessionTimeout }
func (s *script) NextWake() (time.Duration, bool) { return 0, false }

func (s *script) Timers() (time.Duration, int) {
	if s.lastTimer == nil {
		return 0, 0
	}
	return s.lastTimer(s.now), int(s.now / time.Minute)
}

func (s *script) Checks(kind Kind) (count int) {
	for _, c := range s.checks[kind] {
		if c.addedAt <= s.now {
			count++
		}
	}
	return count
}

func (s *script) Ask(kind Kind, index int) (answer Answer) {
	c := s.checks[kind][index]
	for _, span := range c.spans {
		if span.from <= s.now && s.now < span.to {
			answer = span.answer
		}
	}
	c.said = append(c.said, testimony{s.now, answer})
	return answer
}

// play is a scheduler in which only time passes.
func (s *script) play() Verdict {
	r := NewRun(limits, true)
	r.SetUp(s, Answer{}, 1)
	for {
		r.Review(s)
		r.Idle(s)
		until := min(r.Waits(s), r.Deadline(s), s.now+s.tick)
		if r.IsDecided() {
			r.Stop(s)
			return r.Verdict()
		}
		s.now = until
	}
}

func drawScript(t *rapid.T) *script {
	seconds := func(most int) time.Duration {
		return time.Duration(rapid.IntRange(0, most).Draw(t, "seconds")) * time.Second
	}
	s := &script{hasServices: rapid.Bool().Draw(t, "services"), worksUntil: seconds(30), mendsUntil: seconds(30), tick: time.Second + seconds(5)}
	answers := rapid.SampledFrom([]Answer{{Err: errBug}, {Err: errBlocked, Blocked: true}})
	for _, kind := range []Kind{Invariant, Eventual, Eventual, Final} {
		if !rapid.Bool().Draw(t, "has one") {
			continue
		}
		c := new(scriptedCheck)
		if len(s.checks[kind]) > 0 {
			c.addedAt = seconds(45)
		}
		for range rapid.IntRange(0, 2).Draw(t, "spans") {
			from := seconds(60)
			c.spans = append(c.spans, span{from, from + seconds(200), answers.Draw(t, "answer")})
		}
		s.checks[kind] = append(s.checks[kind], c)
	}
	return s
}

func TestNoPassWithACheckUnansweredOrUnmade(t *testing.T) {
	passes := 0
	for seed := range 3000 {
		s := rapid.Custom(drawScript).Example(seed)
		if !s.play().Passed() {
			continue
		}
		passes++
		if s.IsWorking() || s.IsMending() || s.hasServices && s.now < limits.ServiceTime {
			t.Fatalf("seed %d: it has passed too early, at %v", seed, s.now)
		}
		for kind := range Kind(Kinds) {
			for _, c := range s.checks[kind][:s.Checks(kind)] {
				if !c.hasProved(kind, s.now) {
					t.Fatalf("seed %d: it has passed at %v, though its %s said %v", seed, s.now, kind.Role(), c.said)
				}
			}
		}
	}
	if passes < 500 {
		t.Errorf("only %d have passed, which proves little", passes)
	}
}

// hasProved wants a true answer at the end. An eventual check must have been seen true for a
// session timeout in all, since it was last false. Any other must never have said anything else.
func (c *scriptedCheck) hasProved(kind Kind, end time.Duration) bool {
	var trueFor time.Duration
	for i, said := range c.said {
		if i > 0 && c.said[i-1].answer.Err == nil {
			trueFor += said.at - c.said[i-1].at
		}
		switch {
		case said.answer.Err == nil:
		case kind != Eventual:
			return false
		case !said.answer.Blocked:
			trueFor = 0
		}
	}
	isTrueNow := len(c.said) > 0 && c.said[len(c.said)-1] == testimony{at: end}
	return isTrueNow && (kind != Eventual || trueFor >= sessionTimeout)
}

func TestAVerdictRestsOnWhatACheckHasSaid(t *testing.T) {
	for seed := range 3000 {
		s := rapid.Custom(drawScript).Example(seed)
		v := s.play()
		if v.Passed() {
			continue
		}
		isBlocked, isFalse := errors.Is(v.Err, errBlocked), errors.Is(v.Err, errBug)
		if isBlocked == isFalse || isBlocked != errors.Is(v.Err, ErrInconclusive) || isBlocked && v.Advice == "" {
			t.Fatalf("seed %d: %+v", seed, v)
		}
	}
}

func TestAnEventualCheckMayBeBlockedForAWhile(t *testing.T) {
	for length, passes := range map[time.Duration]bool{50 * time.Second: true, time.Hour: false} {
		s := &script{tick: time.Second}
		s.checks[Eventual] = []*scriptedCheck{{spans: []span{{5 * time.Second, length, Answer{Err: errBlocked, Blocked: true}}}}}
		if v := s.play(); v.Passed() != passes || s.now > 2*time.Minute {
			t.Errorf("blocked until %v: %+v at %v", length, v, s.now)
		}
	}
}

func TestARunThatIsCutShortDoesNotPass(t *testing.T) {
	r, s := NewRun(limits, true), &script{worksUntil: Never}
	r.SetUp(s, Answer{}, 1)
	r.Review(s)
	r.Stop(s)
	if v := r.Verdict(); v.Passed() || v.Err != nil {
		t.Errorf("%+v", v)
	}
}

func TestWhenARunIsStuck(t *testing.T) {
	every := func(d time.Duration) func(time.Duration) time.Duration {
		return func(now time.Duration) time.Duration { return now.Truncate(d) + d }
	}
	for name, c := range map[string]struct {
		lastTimer   func(time.Duration) time.Duration
		least, most time.Duration
	}{
		"no timer":       {nil, time.Hour, time.Hour},
		"one long timer": {func(time.Duration) time.Duration { return 48 * time.Hour }, 49 * time.Hour, 49 * time.Hour},
		"a long ticker":  {every(time.Hour), 60 * time.Hour, 64 * time.Hour},
	} {
		s := &script{worksUntil: Never, lastTimer: c.lastTimer, tick: 1000 * time.Hour}
		if v := s.play(); !IsDeadlock(v.Err) || s.now < c.least || s.now > c.most {
			t.Errorf("with %s: %v at %v", name, v.Err, s.now)
		}
	}
}

func TestOnlyExitsWithNoFaultToBlameFailAService(t *testing.T) {
	for _, hasFault := range []bool{false, true} {
		r, s := NewRun(limits, true), new(script)
		if hasFault {
			r.FaultBegan(time.Minute)
		}
		for range maxExits {
			r.Exited(s, Exit{Process: "a", IsService: true})
		}
		if r.IsDecided() == hasFault {
			t.Errorf("with a fault %v: %+v", hasFault, r.Verdict())
		}
	}
}
