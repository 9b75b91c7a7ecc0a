package recipes

import (
	"cmp"
	"context"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Mutex is a fair lock: contenders hold it one at a time, in the order in which
// they reached the server. No two holds have a live [Hold.Context] at once,
// whatever happens to the network. That ends where a holder is paused, or its
// session or node is removed by force; a fence covers those too.
//
// A release wakes at most two waiters. A Mutex is not reentrant. It excludes
// zk.Lock, Curator's InterProcessMutex, and kazoo's Lock with
// extra_lock_patterns=["-lock-"], on the same path. If it finds a contender of
// any other kind there, it fails with [ErrForeignNode].
type Mutex struct{ recipe }

// NewMutex returns the lock at path. Missing nodes on the way to it are made as
// containers, which the server removes when they are no longer used.
func NewMutex(c zkclient.Client, path string, opts ...Option) *Mutex {
	return &Mutex{newRecipe(c, path, opts)}
}

// Lock blocks until the caller holds m. ctx bounds only the wait. A waiter whose
// session expires queues again, at the back. On error the caller holds nothing.
func (m *Mutex) Lock(ctx context.Context) (*Hold, error) {
	return lock(ctx, &m.recipe, exclusiveMarker, awaitFirst)
}

// TryLock is Lock, but returns [ErrLocked] rather than wait for another
// contender. It does wait for the server.
func (m *Mutex) TryLock(ctx context.Context) (*Hold, error) {
	return lock(ctx, &m.recipe, exclusiveMarker, failUnlessFirst)
}

// Do takes the lock, runs job, and unlocks, even if ctx has ended or job panics.
// job's context ends with ctx or with the hold, so before anyone else can hold.
//
// Do returns job's error, joined with [ErrLost] if the hold ended first. Once ctx or the
// hold has ended it waits up to a second for the unlock, which then goes on in the background.
func (m *Mutex) Do(ctx context.Context, job func(context.Context, *Hold) error) error {
	return do(ctx, m.Lock, job)
}

// Contenders returns the holder, if any, and then the waiters in order.
func (m *Mutex) Contenders(ctx context.Context) ([]Contender, error) {
	return listContenders(ctx, &m.recipe)
}

func lock(ctx context.Context, r *recipe, marker string, await waitFunc) (*Hold, error) {
	t := ticket{recipe: r, marker: marker, data: r.contenderData()}
	hold, err := t.acquire(ctx, await)
	return hold, r.wrap("lock", err)
}

func failUnlessFirst(t *ticket, _ link, names []string) error {
	if t.viewOf(names).ahead > 0 {
		return ErrLocked
	}
	return nil
}

// awaitFirst waits until nobody is ahead. It watches the two nearest, so that
// it lists the line while its predecessor holds and not after: nobody can join
// ahead, so once all who are ahead are watched, their going is enough.
func awaitFirst(t *ticket, l link, names []string) error {
	var near, far watch
	for {
		view := t.viewOf(names)
		if view.ahead == 0 {
			return nil
		}
		var err error
		if near, far, err = t.watchNearest(l, view, [2]watch{near, far}); err != nil {
			return err
		}
		if err := t.await(l, &near, &far); err != nil {
			return err
		}

		names = names[:0]
		if !near.deleted() {
			names = append(names, view.near.name)
		}
		if !far.deleted() {
			names = append(names, view.far.name)
		}
		if view.ahead > 2 {
			if names, err = l.list(t.path); err != nil {
				return err
			}
		}
	}
}

// watchNearest watches the contender just ahead, and the one before that if there is one.
func (t *ticket) watchNearest(l link, view lineView, earlier [2]watch) (watch, watch, error) {
	if view.ahead == 1 {
		near, err := t.watchContender(l, view.near, earlier)
		return near, watch{}, err
	}
	var (
		both [2]watch
		errs [2]error
	)
	together(t.client,
		func() { both[0], errs[0] = t.watchContender(l, view.near, earlier) },
		func() { both[1], errs[1] = t.watchContender(l, view.far, earlier) })
	return both[0], both[1], cmp.Or(errs[0], errs[1])
}

// watchContender watches a contender, unless one of the earlier watches still does.
func (t *ticket) watchContender(l link, p position, earlier [2]watch) (watch, error) {
	path := t.child(p.name)
	for _, w := range earlier {
		if w.path == path && !w.triggered {
			return w, nil
		}
	}
	return l.watchNode(path)
}
