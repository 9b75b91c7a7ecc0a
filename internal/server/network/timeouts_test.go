package network_test

import (
	"errors"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/testkit/twohosts"
)

const (
	keepAliveLimit  = 150 * time.Second
	retransmitLimit = 924600 * time.Millisecond
)

func stall(r *twohosts.Rig, up, down network.Stall) {
	r.Do(func() { r.Far.SetCondition(network.Condition{Stalls: [2]network.Stall{up, down}}) })
}

func pause(r *twohosts.Rig, h *network.Host) {
	r.Do(func() { h.SetCondition(network.Condition{Paused: true}) })
}

func TestSilenceEndsAConnection(t *testing.T) {
	const probes, unacked = "keep-alive probes got no answer", "never acknowledged"
	for name, c := range map[string]struct {
		story    func(*testing.T, *twohosts.Rig)
		after    time.Duration
		err      error
		reported string
	}{
		"a healthy link": {story: func(*testing.T, *twohosts.Rig) {}, after: loop.Never},
		"a paused peer":  {story: func(t *testing.T, r *twohosts.Rig) { pause(r, &r.Far); write(t, r.Dialled, 1) }, after: loop.Never},
		"a slow peer":    {story: func(_ *testing.T, r *twohosts.Rig) { stall(r, network.Blocked, network.Blocked) }, after: loop.Never},
		"no keep-alive": {story: func(_ *testing.T, r *twohosts.Rig) {
			r.Dialled.SetKeepAlive(false)
			r.Do(r.Far.Vanish)
		}, after: loop.Never},
		"a partition that heals in time": {story: func(t *testing.T, r *twohosts.Rig) {
			stall(r, network.Silent, network.Silent)
			write(t, r.Dialled, 1)
			r.Pass(keepAliveLimit - time.Second)
			stall(r, network.Flowing, network.Flowing)
		}, after: loop.Never},
		"a power loss": {func(_ *testing.T, r *twohosts.Rig) { r.Do(r.Far.Vanish) }, keepAliveLimit, syscall.ETIMEDOUT, probes},
		"a power loss between two probes": {func(_ *testing.T, r *twohosts.Rig) {
			r.Pass(time.Hour + 4*time.Second)
			r.Do(r.Far.Vanish)
		}, keepAliveLimit - 4*time.Second, syscall.ETIMEDOUT, probes},
		"a power loss while paused": {func(_ *testing.T, r *twohosts.Rig) {
			pause(r, &r.Near)
			r.Do(r.Far.Vanish)
		}, keepAliveLimit, syscall.ETIMEDOUT, probes},
		"its own keep-alive": {func(_ *testing.T, r *twohosts.Rig) {
			r.Dialled.SetKeepAliveIdle(1500 * time.Millisecond)
			r.Dialled.SetKeepAliveInterval(3 * time.Second)
			r.Dialled.SetKeepAliveCount(2)
			r.Dialled.SetKeepAliveCount(-1)
			r.Do(r.Far.Vanish)
		}, 8 * time.Second, syscall.ETIMEDOUT, probes},
		"a write in flight": {func(t *testing.T, r *twohosts.Rig) {
			write(t, r.Dialled, 1)
			r.Do(r.Far.Vanish)
		}, retransmitLimit, syscall.ETIMEDOUT, unacked},
		"a write among the probes": {func(t *testing.T, r *twohosts.Rig) {
			r.Do(r.Far.Vanish)
			r.Pass(time.Minute)
			write(t, r.Dialled, 1)
		}, retransmitLimit, syscall.ETIMEDOUT, unacked},
		"a partition one way": {func(_ *testing.T, r *twohosts.Rig) {
			stall(r, network.Flowing, network.Silent)
		}, keepAliveLimit, syscall.ETIMEDOUT, probes},
		"a write whose acknowledgement is lost": {func(t *testing.T, r *twohosts.Rig) {
			stall(r, network.Silent, network.Flowing)
			write(t, r.Dialled, 1)
		}, retransmitLimit, syscall.ETIMEDOUT, unacked},
		"a probe after a return": {func(_ *testing.T, r *twohosts.Rig) {
			r.Do(r.Far.Vanish)
			r.Pass(20 * time.Second)
			r.Do(r.Far.Return)
		}, 10 * time.Second, syscall.ECONNRESET, "sends a keep-alive probe"},
		"a retransmission after a return": {func(t *testing.T, r *twohosts.Rig) {
			r.Do(r.Far.Vanish)
			write(t, r.Dialled, 1)
			r.Pass(2 * time.Second)
			r.Do(r.Far.Return)
		}, time.Second, syscall.ECONNRESET, "retransmits"},
		"a write after a return": {func(t *testing.T, r *twohosts.Rig) {
			r.Do(r.Far.Vanish)
			r.Do(r.Far.Return)
			write(t, r.Dialled, 1)
		}, 0, syscall.ECONNRESET, ""},
		"a peer that gave up in a partition": {func(_ *testing.T, r *twohosts.Rig) {
			r.Accepted.SetKeepAliveCount(1)
			stall(r, network.Silent, network.Silent)
			r.Pass(40 * time.Second)
			stall(r, network.Flowing, network.Flowing)
		}, 5 * time.Second, syscall.ECONNRESET, "sends a keep-alive probe"},
	} {
		t.Run(name, func(t *testing.T) {
			twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
				c.story(t, r)
				if c.after == loop.Never && r.HasTimer() {
					t.Error("a timer is set")
				}
				if after := r.AwaitReadable(r.Dialled); after != c.after {
					t.Fatalf("it ends after %v, not %v", after, c.after)
				}
				if c.after == loop.Never {
					return
				}
				if _, err := r.Dialled.Read(make([]byte, 1)); !errors.Is(err, c.err) {
					t.Errorf("the read gets %v, not %v", err, c.err)
				}
				if !strings.Contains(strings.Join(r.Reported, "\n"), c.reported) {
					t.Errorf("the timers report %q", r.Reported)
				}
			})
		})
	}
}

func TestAKernelAnswersDialsUnlessItIsOutOfReach(t *testing.T) {
	twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
		var answers []bool
		dial := func() { r.Do(func() { answers = append(answers, r.Far.AnswersDialFrom(&r.Near)) }) }
		pause(r, &r.Far)
		dial()
		stall(r, network.Silent, network.Flowing)
		dial()
		stall(r, network.Flowing, network.Flowing)
		r.Do(r.Far.Vanish)
		dial()
		r.Do(r.Far.Return)
		dial()
		if !slices.Equal(answers, []bool{true, false, false, true}) {
			t.Errorf("paused, cut off, vanished and back, it answers %v", answers)
		}
	})
}

func TestAPausedProcessLearnsOfATimeoutWhenItResumes(t *testing.T) {
	twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
		read := make(chan error, 1)
		go func() {
			_, err := r.Dialled.Read(make([]byte, 1))
			read <- err
		}()
		synctest.Wait()
		pause(r, &r.Near)
		r.Do(r.Far.Vanish)
		r.Pass(time.Hour)
		if len(read) > 0 {
			t.Error("it has run while paused")
		}
		r.Do(func() { r.Near.SetCondition(network.Condition{}) })
		if err := <-read; !errors.Is(err, syscall.ETIMEDOUT) {
			t.Error(err)
		}
	})
}

func TestALinkGoesOnceItsSurvivorCloses(t *testing.T) {
	twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
		r.Do(r.Far.Vanish)
		write(t, r.Dialled, 1)
		r.Dialled.Close()
		if links := slices.Collect(r.Near.Links()); len(links) > 0 || r.HasTimer() {
			t.Errorf("%d links are left; a timer: %v", len(links), r.HasTimer())
		}
	})
}
