package lease_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/client/lease"
)

// slowServer answers a keeper's requests in order. From onset on, all but reads take writeTime.
type slowServer struct {
	keeper           *lease.Keeper
	onset, writeTime time.Duration

	now     time.Duration
	answers []answer
	history strings.Builder
}

type answer struct {
	at     time.Duration
	arrive func()
}

func (s *slowServer) send(trip lease.Trip, who string, arrive func()) {
	at := s.now
	if trip != lease.Read && s.now >= s.onset {
		at += s.writeTime
	}
	if len(s.answers) > 0 {
		at = max(at, s.answers[len(s.answers)-1].at)
	}
	s.answers = append(s.answers, answer{at, arrive})
	fmt.Fprintf(&s.history, "%v to %v: %v of the %s\n", s.now, at, trip.Request().Op, who)
}

func (s *slowServer) write() {
	stamp := s.keeper.Stamp(s.now)
	s.send(lease.Commit, "user", func() { s.keeper.Answered(lease.Commit, stamp, s.now) })
}

func (s *slowServer) advance() {
	s.now += step
	s.keeper.Advance(s.now)
	for {
		switch {
		case len(s.answers) > 0 && s.answers[0].at <= s.now:
			first := s.answers[0]
			s.answers = s.answers[1:]
			first.arrive()
		case s.keeper.HeartbeatDue() <= s.now:
			s.send(s.keeper.BeginHeartbeat(s.now), "keeper", func() { s.keeper.EndHeartbeat(true, s.now) })
		default:
			return
		}
	}
}

func TestALeaseSurvivesWritesOfFifteenPerCentOfTheTimeout(t *testing.T) {
	for seed := range uint64(1500) {
		random := rand.New(rand.NewPCG(seed, 0))
		steps := func(least, most time.Duration) time.Duration {
			return least + time.Duration(random.Int64N(int64((most-least)/step)+1))*step
		}
		s := &slowServer{keeper: greetedKeeper(), onset: steps(0, 3*timeout), writeTime: steps(timeout*7/100, timeout*15/100)}
		wantedAt := steps(0, timeout)
		if seed%2 == 0 { // Writes are slow already.
			wantedAt += 4 * timeout
		}
		stepsPerWrite := []int{1 << 30, 1000, 300, 50}[random.IntN(4)]
		synctest.Test(t, func(t *testing.T) { // The lease's own clock stands still.
			var l *lease.Lease
			for s.now < 9*timeout {
				s.advance()
				if s.now == wantedAt || random.IntN(stepsPerWrite) == 0 {
					s.write()
				}
				switch {
				case l != nil && l.Err() != nil, l == nil && s.now > wantedAt+timeout*11/10:
					t.Fatalf("seed %d: no lease at %v\n%s", seed, s.now, &s.history)
				case l == nil && s.now >= wantedAt+s.writeTime, l == nil && s.now >= wantedAt && wantedAt < s.onset:
					if opened := s.keeper.Open(1, s.now); opened.Err() == nil {
						l = opened
						fmt.Fprintf(&s.history, "%v: the lease opens\n", s.now)
					}
				}
			}
		})
	}
}
