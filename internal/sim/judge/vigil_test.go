package judge

import (
	"errors"
	"testing"
	"time"
)

// history is the part of a script that the rules see.
type history struct {
	onlyServices bool
	mendsAt      time.Duration // what is neglected
	timer        time.Duration // that is always running
}

func (s *script) HasOnlyServices() bool                    { return s.onlyServices }
func (s *script) Misstep() error                           { return nil }
func (s *script) WantedAdvice() error                      { return nil }
func (s *script) LongestTimer(time.Duration) time.Duration { return s.timer }

func (s *script) Neglect(time.Duration) error {
	if s.now < s.mendsAt {
		return errBug
	}
	return nil
}

func TestAVigilTellsASlowRecoveryFromNone(t *testing.T) {
	for name, c := range map[string]struct {
		history
		fails  bool
		endsBy time.Duration
	}{
		"nothing is wrong":       {history{true, 0, time.Hour}, false, limits.ServiceTime},
		"never mended":           {history{true, Never, 0}, true, 63 * time.Minute},
		"mended by a count":      {history{true, 50 * time.Minute, 0}, false, 51 * time.Minute},
		"mended by a long timer": {history{true, 3 * time.Hour, 90 * time.Minute}, false, 181 * time.Minute},
		"past a long timer":      {history{true, Never, 90 * time.Minute}, true, 243 * time.Minute},
		"too long to wait for":   {history{true, Never, 24 * time.Hour}, false, limits.ServiceTime},
		"not enforced":           {history{false, Never, 0}, false, limits.ServiceTime},
	} {
		s := &script{history: c.history, hasServices: true, tick: time.Hour}
		if v := s.play(); errors.Is(v.Err, errBug) != c.fails || v.Passed() == c.fails || s.now > c.endsBy {
			t.Errorf("%s: %+v at %v", name, v, s.now)
		}
	}
}

func TestACheckOfTheScenariosOwnTakesTheRulesPlace(t *testing.T) {
	for _, kind := range []Kind{Invariant, Eventual, Final} {
		s := &script{history: history{onlyServices: true, mendsAt: Never}, hasServices: true, tick: time.Second}
		s.checks[kind] = []*scriptedCheck{{}}
		if v := s.play(); !v.Passed() {
			t.Errorf("with an %s: %+v", kind.Role(), v)
		}
	}
}
