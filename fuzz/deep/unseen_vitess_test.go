package deep

import (
	"context"
	"errors"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Vitess pull request 15757. A process that gives up waiting for a shard's
// lock deletes its node with the context that has just run out. The node stays
// for as long as the session. The twin cleans up without that context.
func vitessLock(e *env) {
	const actions = 4
	e.mkdir("/locks", "/shard")
	e.bystanders(3, 10, 3*sec)
	act := func(p *sim.Process) {
		c := p.Client()
		ctx, cancel := context.WithTimeout(p.Context(), 5*sec)
		defer cancel()
		prefix := c.UniqueID() + "-"
		node, err := c.Create("/locks/"+prefix, nil, zk.FlagEphemeral|zk.FlagSequence, acl)
		if err != nil { // It may have landed.
			catchUp(c)
			names, _ := list(c, "/locks")
			for _, name := range names {
				if strings.HasPrefix(name, prefix) {
					_ = remove(c, "/locks/"+name)
				}
			}
			return
		}
		if awaitShardLock(ctx, p, path.Base(node)) {
			_, shard, _ := get(c, "/shard")
			p.Sleep(900 * ms) // It calls the tablets.
			_ = multi(c, opExists(node), opSet("/shard", p.Name(), shard.Version))
		} else if e.flawed {
			_ = remove(c.WithContext(ctx), node)
			return
		}
		_ = remove(c, node)
	}
	for i, name := range []string{"vtctld", "vtorc", "vttablet"} {
		begun := 0
		e.Service(name, func(p *sim.Process) error {
			for begun < actions {
				p.Sleep(6*sec + time.Duration(i)*1300*ms)
				begun++
				act(p)
			}
			return nil
		})
	}
	e.Eventually(func() error {
		if names, _ := list(e.Admin(), "/locks"); len(names) > 0 {
			return errors.New("the shard stays locked")
		}
		return nil
	})
}

// awaitShardLock reports whether node came first in the queue before ctx ended.
func awaitShardLock(ctx context.Context, p *sim.Process, node string) bool {
	for c := p.Client().WithContext(ctx); ; {
		names, changed, err := listW(c, "/locks")
		if place := slices.Index(bySequence(names), node); err != nil || place <= 0 {
			return place == 0
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
}
