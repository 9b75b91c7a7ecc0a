package search

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/saved"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/shrink"
)

// trySaved makes the runs of the saved failures, which no total counts. It reports whether the search is to end.
func (s *search) trySaved(rn *sched.Runner) (ends bool) {
	for _, name := range slices.Sorted(maps.Keys(s.cfg.Saved)) {
		f, hasFitted := s.cfg.Saved[name], false
		for number := range f.Schedules() {
			if errors.Is(s.cfg.Until.Err(), context.Canceled) || s.deadline.endsSearch() {
				return false
			}
			j := s.savedJob(f, number)
			follower := f.Follow(number, saved.Limits{Budget: s.cfg.Budget, Kinds: s.cfg.kindsFor(j.Setting.Members), Off: s.cfg.Off})
			j.Chooser = follower
			o := rn.Run(j)
			hasFitted = hasFitted || o.Err != nil || follower.HasFitted()
			if s.meet(&o, name) {
				return true
			}
			if o.Err != nil && strings.HasPrefix(f.Error, o.Err.Error()) {
				break
			}
		}
		if !hasFitted {
			s.total.misfits = append(s.total.misfits, name)
		}
	}
	return false
}

// savedJob has as many servers as f, if the search may.
func (s *search) savedJob(f *saved.Failure, number int) sched.Job {
	j := s.job(nil)
	j.Plan = f.Plan(number, s.cfg.Off)
	if s.cfg.mixed && f.Servers == 1 {
		j.Setting.Members = 1
	}
	j.Setting.Layout = f.LayoutIn(number, j.Setting.Layouts())
	if !s.cfg.ServiceTimeGiven {
		j.Setting.ExtraTime = min(time.Duration(f.ExtraTime), guide.LongestRun)
	}
	return j
}

// transcribe is nil for a failure that is not worth saving, or is saved already.
func (s *search) transcribe(rn *sched.Runner, found finding, token string, err error) *saved.Failure {
	t, tokenErr := parseToken(token)
	if s.cfg.Saved == nil || found.savedAs != "" || tokenErr != nil || s.spoilt || errors.Is(err, judge.ErrInconclusive) {
		return nil
	}
	t.complete(s.cfg.Setting)
	j := s.replayJob(t, false)
	j.Setting.StuckAfter = shrink.Patience(j.Setting, found.Outcome)
	scribe := saved.NewScribe(j.Chooser, t.lastDeparture())
	j.Chooser = scribe
	rn.Run(j)
	return scribe.Failure(j, err)
}
