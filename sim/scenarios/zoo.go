package scenarios

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
)

// flaw is a mistake that tutorials make. The locks in the zoo_ files are those
// tutorials' designs, each correct but for the one flaw that it is given.
type flaw int

const (
	noFlaw flaw = iota
	ignoresExists
	losesWakeUp
	deletesAnyOwner
	waitsForItself
	skipsRelist
	entersOnTimeout
	latchesLate
	sharesName
	sortsByName
	waitsAnyway
	watchesOnlyReaders
	countsTwice
)

func zoo() []Scenario {
	const brief, long = 0, time.Minute
	var all []Scenario
	for i, entry := range []struct {
		name, about string
		flaw        flaw
		contest     contest
	}{
		{"watch-before-exists", "the predecessor goes between the listing and the watch", ignoresExists, contest{newQueueLock, "a b", brief}},
		{"lost-wake-up", "the single lock node goes between the failed create and the watch", losesWakeUp, contest{newNodeLock, "a b", brief}},
		{"release-any-owner", "release deletes the lock node whoever owns it", deletesAnyOwner, contest{newNodeLock, "a b c", long}},
		{"wait-for-self", "after a lost reply a contender waits for its own node", waitsForItself, contest{newNodeLock, "a b", long}},
		{"no-relist", "a waiter enters when its predecessor goes, without listing again", skipsRelist, contest{newQueueLock, "a b c", long}},
		{"timeout-grants", "a wait that times out reports the lock as taken", entersOnTimeout, contest{newQueueLock, "a b", long}},
		{"late-latch", "the latch is made after the watch is set", latchesLate, contest{newQueueLock, "a b", brief}},
		{"shared-name", "threads that share a lock object share its node's name", sharesName, contest{newQueueLock, "a+ b", brief}},
		{"sort-by-name", "a name's prefix outranks its sequence number", sortsByName, contest{newQueueLock, "a b", brief}},
		{"wait-anyway", "a writer whose neighbour is gone waits all the same", waitsAnyway, contest{newReadWriteLock, "w1 w2", brief}},
		{"watch-only-readers", "a writer watches only the readers since the previous writer", watchesOnlyReaders, contest{newReadWriteLock, "w1 r2 w3", long}},
		{"count-twice", "a reader's going is counted by the event and by the check", countsTwice, contest{newReadWriteLock, "r1 r2 r3 w4 w5", brief}},
	} {
		all = append(all, Scenario{
			Name: entry.name, About: fmt.Sprintf("F%d: %s", i, entry.about), Flawed: true,
			Run: entry.contest.with(entry.flaw), Twin: entry.contest.with(noFlaw),
		})
	}
	return all
}

const lockPath = "/lock"

var openACL = zk.WorldACL(zk.PermAll)

// lock is one process's lock object.
type lock interface {
	acquire() (release func() error, err error)
}

// contest has each process take a lock once, work, and let go. A name that
// starts with r is a reader's, and one that ends in + has two threads.
type contest struct {
	newLock func(*sim.Process, flaw) lock
	names   string
	work    time.Duration
}

func (c contest) with(f flaw) sim.Scenario {
	return func(w *sim.World) {
		mustCreate(w, lockPath)
		room := &room{w: w}
		for name := range strings.FieldsSeq(c.names) {
			name, twoThreads := strings.CutSuffix(name, "+")
			w.Go(name, func(p *sim.Process) error {
				l := c.newLock(p, f)
				if twoThreads {
					p.Go("a second thread", func() error { return c.contend(p, l, room) })
				}
				return c.contend(p, l, room)
			})
		}
	}
}

func (c contest) contend(p *sim.Process, l lock, room *room) error {
	release, err := l.acquire()
	if err == nil {
		if err := room.occupy(p, c.work); err != nil {
			return err
		}
		err = release()
	}
	if err != nil {
		// Like a program that exits on any error, it gives up and ends its session.
		p.Logf("gives up: %v", err)
		p.Client().Close()
	}
	return nil
}

func mustCreate(w *sim.World, path string) {
	if _, err := w.Admin().Create(path, nil, 0, openACL); err != nil {
		panic(err)
	}
}

// room is what the lock protects. These designs have no lease, so an occupant
// whose session has ended does not count.
type room struct {
	w         *sim.World
	mu        sync.Mutex // Processes are all unwound at once.
	occupants []*occupant
}

type occupant struct {
	name    string
	session int64
}

func isReader(name string) bool { return name[0] == 'r' }

func isAlive(w *sim.World, session int64) bool {
	return slices.ContainsFunc(w.Server().Sessions(), func(s zkmem.Session) bool { return s.ID == session })
}

func (r *room) occupy(p *sim.Process, work time.Duration) error {
	me := &occupant{p.Name(), p.Client().SessionID()}
	p.Logf("holds the lock")
	if err := r.enter(me); err != nil {
		return err
	}
	p.Sleep(work)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.occupants = slices.DeleteFunc(r.occupants, func(o *occupant) bool { return o == me })
	return nil
}

func (r *room) enter(me *occupant) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, other := range r.occupants {
		if (!isReader(me.name) || !isReader(other.name)) && isAlive(r.w, me.session) && isAlive(r.w, other.session) {
			return fmt.Errorf("two holders: %s entered while %s was inside", me.name, other.name)
		}
	}
	r.occupants = append(r.occupants, me)
	return nil
}
