package deep

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After CURATOR-653. A leader latch that reconnects gives up its node, and joins
// the queue again. If the node before it goes meanwhile, its old watcher finds it
// first in the queue and makes it the leader, and nothing takes that back. The
// twin ignores a watcher from before the reset.
func curatorLatch(e *env) {
	e.mkdir("/latch")
	e.bystanders(3, 10, 3*sec)
	latches := make([]*leaderLatch, 3)
	for i := range latches {
		e.Service(fmt.Sprint("app", i), func(p *sim.Process) error {
			l := &leaderLatch{p: p, heedsOldWatchers: e.flawed}
			latches[i] = l
			events := p.Client().SessionEvents(p.Context())
			l.reset()
			for event := range events {
				l.leader = false
				if event.State == zk.StateHasSession {
					l.reset()
				}
			}
			return nil
		})
	}
	e.Eventually(func() error {
		leaders := 0
		for _, l := range latches {
			if l != nil && l.leader && alive(l.p) {
				leaders++
			}
		}
		if leaders > 1 {
			return errors.New("the latch has two leaders")
		}
		return nil
	})
}

type leaderLatch struct {
	p                *sim.Process
	heedsOldWatchers bool
	resets           int
	leader           bool
}

// reset replaces the latch's node. If the link fails, the next connection resets it again.
func (l *leaderLatch) reset() {
	c, prefix := l.p.Client(), l.p.Name()+"-"
	l.resets++
	catchUp(c)
	names, _ := list(c, "/latch")
	for _, name := range names {
		if strings.HasPrefix(name, prefix) {
			_ = remove(c, "/latch/"+name)
		}
	}
	if node, err := c.Create("/latch/"+prefix, nil, zk.FlagEphemeral|zk.FlagSequence, acl); err == nil {
		l.check(path.Base(node), l.resets)
	}
}

// check takes the lead if node is first, and otherwise watches the one before it.
func (l *leaderLatch) check(node string, resets int) {
	for c := l.p.Client(); alive(l.p); {
		names, _ := list(c, "/latch")
		place := slices.Index(bySequence(names), node)
		if place < 0 || resets != l.resets && !l.heedsOldWatchers {
			return
		}
		if place == 0 {
			l.leader = true
			return
		}
		if _, _, gone, err := getW(c, "/latch/"+names[place-1]); err == nil {
			l.p.Go("watcher", func() error {
				await(l.p, gone)
				l.check(node, resets)
				return nil
			})
			return
		}
	}
}
