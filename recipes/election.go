package recipes

import (
	"cmp"
	"context"
	"iter"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Election chooses one leader among its candidates, the one that has stood
// longest. Leadership is a [Hold] on a [Mutex] at the same path, and has that
// guarantee: it ends before the next leader's begins.
//
// It cannot share a path with Curator's LeaderLatch or kazoo's Election, whose candidates
// do not wait for it. While one is there, every method fails with [ErrForeignNode], and a
// leader's hold ends with that cause.
type Election struct{ recipe }

// NewElection returns the election at path.
func NewElection(c zkclient.Client, path string, opts ...Option) *Election {
	e := &Election{newRecipe(c, path, opts)}
	e.isElection = true
	return e
}

// Campaign blocks until the caller leads. data, such as its address, is what
// observers see; nil stands for that of [WithData]. [Hold.SetData] changes it.
//
// Lead until the hold's context ends, and resign with Unlock.
// Ending ctx withdraws a candidate that does not lead yet.
func (e *Election) Campaign(ctx context.Context, data []byte) (*Hold, error) {
	if err := checkData(data); err != nil {
		return nil, e.wrap("campaign for", err)
	}
	if data == nil {
		data = e.contenderData()
	}
	t := ticket{recipe: &e.recipe, marker: exclusiveMarker, data: data}
	var (
		won  link
		line watches
	)
	hold, err := t.acquire(ctx, func(t *ticket, l link, names []string) (err error) {
		if err := awaitFirst(t, l, names); err != nil {
			return err
		}
		won = l
		_, line, err = e.watchLine(l)
		return err
	})
	if err != nil {
		return nil, e.wrap("campaign for", err)
	}
	go e.endOnForeignNode(hold, won, line)
	return hold, nil
}

// Lead runs lead while the caller leads, and stands again, with data, whenever the
// lead is lost. lead's context ends with ctx or with the hold, and lead should then
// return: the next leader may have to wait for that.
//
// Lead resigns before it returns. It returns ctx's error when ctx ends, and lead's
// result if lead returns while it still leads. Otherwise it fails as Campaign does.
func (e *Election) Lead(ctx context.Context, data []byte, lead func(context.Context, *Hold) error) error {
	return keepHolding(ctx, func(ctx context.Context) (*Hold, error) { return e.Campaign(ctx, data) }, lead)
}

// endOnForeignNode ends a leader's hold if a foreign contender comes, which will
// take itself for the leader. The line was last read through l.
func (e *Election) endOnForeignNode(hold *Hold, l link, line watches) {
	l.ctx = hold.ctx
	for {
		_ = l.await(&line[0], &line[1]) // A reconnect, like an event, means reading again.
		err := e.retry(hold.ctx, func(next link) (err error) {
			l = next
			_, line, err = e.watchLine(l)
			return err
		})
		if err != nil {
			hold.end(err)
			return
		}
	}
}

// Leader returns the leader, or nil if there is no candidate. That one may not have
// heard yet, or may have died: only its own hold says that it leads.
func (e *Election) Leader(ctx context.Context) (leader *Contender, err error) {
	err = e.read(ctx, func(l link) error {
		names, err := e.listLine(l)
		if err == nil {
			leader, err = e.first(names, func(node string) (*Contender, error) { return readContender(l, node) })
		}
		return err
	})
	return leader, e.wrap("read the leader of", err)
}

// Observe yields what Leader would return, now and after each change of leader or
// of its data. It follows the server as [Value.Watch] does.
func (e *Election) Observe(ctx context.Context) iter.Seq2[*Contender, error] {
	return follow(ctx, &e.recipe, func() reader[*Contender] {
		type state struct{ node, data string }
		var last state
		return func(l link) (*Contender, bool, watches, error) {
			leader, w, err := e.watchLeader(l)
			if err != nil {
				return nil, false, w, err
			}
			before := last
			last = state{}
			if leader != nil {
				last = state{leader.Node, string(leader.Data)}
			}
			return leader, last != before, w, nil
		}
	})
}

// watchLeader reads the leader, and watches both its node and the line.
func (e *Election) watchLeader(l link) (leader *Contender, w watches, err error) {
	var names []string
	if names, w, err = e.watchLine(l); err != nil {
		return nil, w, err
	}
	leader, err = e.first(names, func(node string) (_ *Contender, err error) {
		w[2], err = l.watchNode(node)
		return newContender(node, w[2].data, w[2].stat, err)
	})
	return leader, w, err
}

// Contenders returns the leader, if any, and then the other candidates in order.
func (e *Election) Contenders(ctx context.Context) ([]Contender, error) {
	return listContenders(ctx, &e.recipe)
}

func (e *Election) first(names []string, read func(node string) (*Contender, error)) (*Contender, error) {
	line := sortedContenders(names)
	if len(line) == 0 {
		return nil, nil
	}
	leader, err := read(e.child(line[0].name))
	if leader == nil {
		return nil, cmp.Or(err, errAgain)
	}
	leader.Holds = true
	return leader, nil
}
