package recipes

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Semaphore is a fair lock for up to a given number of holders. Its guarantee
// ends where [Mutex]'s does. If those who use a path give different numbers, no
// holder's is exceeded. Any other lock there counts as a semaphore of one.
//
// A release wakes only the first waiter, who wakes the next on entering. So a
// waiter that dies holds up those behind it until its session expires.
type Semaphore struct {
	recipe
	permits int
}

// NewSemaphore returns the semaphore at path.
func NewSemaphore(c zkclient.Client, path string, permits int, opts ...Option) *Semaphore {
	return &Semaphore{newRecipe(c, path, opts).requirePositive("number of permits", permits), permits}
}

// Acquire is [Mutex.Lock] for one permit.
func (s *Semaphore) Acquire(ctx context.Context) (*Hold, error) {
	return lock(ctx, &s.recipe, s.marker(), s.awaitPermit)
}

// TryAcquire is Acquire, but returns [ErrLocked] if no permit is free.
func (s *Semaphore) TryAcquire(ctx context.Context) (*Hold, error) {
	return lock(ctx, &s.recipe, s.marker(), s.enter)
}

// Do is [Mutex.Do] for one permit.
func (s *Semaphore) Do(ctx context.Context, job func(context.Context, *Hold) error) error {
	return do(ctx, s.Acquire, job)
}

// Contenders returns the holders and then the waiters, in order.
func (s *Semaphore) Contenders(ctx context.Context) ([]Contender, error) {
	return listContenders(ctx, &s.recipe)
}

// marker names the number of permits, so that others keep to it too.
func (s *Semaphore) marker() string { return permitsMarker + strconv.Itoa(s.permits) + exclusiveMarker }

// waitersAhead is how many wait before t. It is negative if t may hold.
func waitersAhead(t *ticket, line []position) int {
	ahead, _ := slices.BinarySearchFunc(line, t.position, bySequence)
	return ahead - holders(append(line[:ahead:ahead], t.position))
}

// enter takes a permit if one is free, and tells the next in line by writing
// to its own node. Whoever joins later sees it among the holders.
func (s *Semaphore) enter(t *ticket, l link, names []string) error {
	if waitersAhead(t, sortedContenders(names)) >= 0 {
		return ErrLocked
	}
	if !t.viewOf(names).hasSuccessor {
		return nil
	}
	_, err := l.Set(t.own.path, t.data, -1)
	if errors.Is(err, zk.ErrNoNode) {
		return errAgain
	}
	return err
}

// awaitPermit watches the whole line if t is the first waiter, for any holder
// may leave, and otherwise only the waiter before it.
func (s *Semaphore) awaitPermit(t *ticket, l link, names []string) error {
	for {
		err := s.enter(t, l, names)
		if !errors.Is(err, ErrLocked) {
			return err
		}
		var w watch
		isFirst := waitersAhead(t, sortedContenders(names)) == 0
		if !isFirst {
			if w, err = l.watchNode(t.child(t.viewOf(names).near.name)); err != nil {
				return err
			}
		}
		if entered := w.stat != nil && w.stat.Version > 0; entered || isFirst {
			if names, w, err = l.watchChildren(t.path); err != nil {
				return err
			}
			if waitersAhead(t, sortedContenders(names)) < 0 {
				continue
			}
		}
		if err := t.await(l, &w, nil); err != nil {
			return err
		}
		if names, err = l.list(t.path); err != nil {
			return err
		}
	}
}
