package ensemble

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// busyLocks is how many locks go on changing hands during a fault.
const busyLocks = 2

// mutexLoad checks that no two holds of a lock are live at once, and that fences rise.
// Every client has one lock that it keeps through each fault, while the others wait for it.
type mutexLoad struct {
	*soak
	contenders sync.WaitGroup

	mu          sync.Mutex
	latest      map[string]grant // by path
	holds, lost int
}

type grant struct {
	client string
	hold   *recipes.Hold
}

func newMutexLoad(s *soak) *mutexLoad {
	l := &mutexLoad{soak: s, latest: make(map[string]grant)}
	for i := range busyLocks {
		for name, client := range s.clients {
			l.start(contender{name: name, client: client, path: fmt.Sprint("/locks/busy ", i)})
		}
	}
	// A client that takes a lock again and again predicts its node's name, until the auditor comes.
	for _, regular := range []string{"roaming", "pinned to 0"} {
		path := "/locks/mostly " + regular
		l.start(contender{name: regular, client: s.clients[regular], path: path})
		l.start(contender{name: auditor, client: s.clients[auditor], path: path, rests: 400 * time.Millisecond})
	}
	keepers := maps.Clone(s.clients)
	maps.Copy(keepers, s.quietClients)
	for keeper, client := range keepers {
		path := "/locks/kept by " + keeper
		l.start(contender{name: keeper, client: client, path: path, keeps: true})
		for name, client := range s.clients {
			if name != keeper {
				l.start(contender{name: name, client: client, path: path})
			}
		}
	}
	return l
}

type contender struct {
	name   string
	client zkclient.Client
	path   string
	keeps  bool          // it does not unlock during a fault
	rests  time.Duration // between two holds
}

func (l *mutexLoad) start(c contender) {
	succeeded := l.track(fmt.Sprintf("Lock %s (%s)", c.path, c.name))
	l.contenders.Go(func() { l.contend(c, succeeded) })
}

func (l *mutexLoad) contend(c contender, succeeded func()) {
	mutex := recipes.NewMutex(c.client, c.path)
	for l.working.Err() == nil {
		hold, err := mutex.Lock(l.working)
		if err != nil {
			l.expect("Lock", err, l.working.Err())
			return
		}
		l.admit(c.path, grant{c.name, hold})
		pause()
		if c.keeps {
			l.outlastFault(hold.Context())
		}
		err = hold.Unlock(l.ctx)
		l.expect("Unlock", err, recipes.ErrLost)
		if err == nil {
			succeeded()
		}
		l.count(err)
		time.Sleep(c.rests)
	}
}

func (l *mutexLoad) admit(path string, next grant) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !isLive(next.hold.Context()) {
		return // It ended before it could be compared.
	}
	previous, wasHeld := l.latest[path]
	l.latest[path] = next
	switch {
	case !wasHeld:
	case isLive(previous.hold.Context()):
		l.fail(fmt.Errorf("two holders of %q: %q and then %q", path, previous.client, next.client))
	case next.hold.Fence() <= previous.hold.Fence():
		l.fail(fmt.Errorf("the fence of %q went from %#x to %#x", path, previous.hold.Fence(), next.hold.Fence()))
	}
}

func isLive(ctx context.Context) bool { return ctx.Err() == nil }

func (l *mutexLoad) count(unlockErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.holds++
	if errors.Is(unlockErr, recipes.ErrLost) {
		l.lost++
	}
}

func (l *mutexLoad) finish() string {
	l.contenders.Wait()
	return fmt.Sprintf("Mutex: %d holds, of which %d ended before Unlock", l.holds, l.lost)
}
