package recipes_test

// Costs are counted in virtual time, through the client that ships, so they are exact.

import (
	"context"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const roundTrip = time.Millisecond

// remote connects to srv over a link that takes roundTrip.
func remote(t *testing.T, srv *zkmem.Server) zkclient.Client {
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		conn, err := srv.Dial(network, address, timeout)
		if err != nil {
			return nil, err
		}
		return delayWrites(conn, roundTrip), nil
	}
	c := got(zkclient.Connect(t.Context(), srv.Servers(), zkmem.DefaultSessionTimeout, zkclient.WithDialer(dial))).must(t)
	t.Cleanup(c.Close)
	return c
}

// cost is what some work took. A multi is one write, whether it fails or only checks.
type cost struct {
	elapsed       time.Duration
	reads, writes int
}

func (c cost) roundTrips() int { return int(c.elapsed / roundTrip) }

func measure(srv *zkmem.Server, work func()) cost {
	synctest.Wait()
	before, began := len(srv.Calls()), time.Now()
	work()
	c := countCalls(srv.Calls()[before:])
	c.elapsed = time.Since(began)
	return c
}

func countCalls(calls []zkmem.Call) (c cost) {
	for _, call := range calls {
		if slices.Contains([]zkmem.Op{zkmem.OpCreate, zkmem.OpDelete, zkmem.OpSet, zkmem.OpSetACL, zkmem.OpMulti}, call.Op) {
			c.writes++
		} else {
			c.reads++
		}
	}
	return c
}

func wantAtMost[T int | float64 | time.Duration](t *testing.T, what string, got, most T) {
	t.Helper()
	t.Logf("%s: %v", what, got)
	if got > most {
		t.Errorf("%s: got %v, want at most %v", what, got, most)
	}
}

// crowd is a number of consumers of one queue.
type crowd struct {
	consumers, items int
	job              func(item int) time.Duration
	shared           bool          // they are goroutines with one Queue
	take             bool          // they call Take and Ack, not Consume
	gap              time.Duration // between Puts, which are otherwise all made first
}

func fiftyMillis(int) time.Duration { return 50 * time.Millisecond }

var crowds = map[string]crowd{
	"Consume":         {consumers: 50, items: 1000, job: fiftyMillis},
	"Take":            {consumers: 50, items: 1000, job: fiftyMillis, take: true},
	"one Queue":       {consumers: 50, items: 1000, job: fiftyMillis, shared: true},
	"uneven jobs":     {consumers: 50, items: 1000, job: func(i int) time.Duration { return 45*time.Millisecond + time.Duration(i*7919%10_000)*time.Microsecond }},
	"instant jobs":    {consumers: 50, items: 300, job: func(int) time.Duration { return 0 }},
	"a slow producer": {consumers: 50, items: 200, job: fiftyMillis, gap: 5 * time.Millisecond},
}

func (c crowd) drain(t *testing.T, srv *zkmem.Server) cost {
	producer := recipes.NewQueue(srv.Connect(), "/q")
	items := numbers(c.items)
	if c.gap == 0 {
		put(t, producer, items...)
	}
	queues := []*recipes.Queue{recipes.NewQueue(remote(t, srv), "/q")}
	for len(queues) < c.consumers && !c.shared {
		queues = append(queues, recipes.NewQueue(remote(t, srv), "/q"))
	}
	ctx, stop := context.WithCancel(t.Context())
	var (
		consumers      sync.WaitGroup
		begun, handled atomic.Int64
	)
	handle := func(context.Context, *recipes.Item) error { //nolint:unparam // It is a handler.
		time.Sleep(c.job(int(begun.Add(1))))
		if handled.Add(1) == int64(c.items) {
			stop()
		}
		return nil
	}
	spent := measure(srv, func() {
		for i := range c.consumers {
			consumers.Go(func() {
				if q := queues[i%len(queues)]; c.take {
					takeAndAck(ctx, q, handle)
				} else {
					_ = q.Consume(ctx, handle)
				}
			})
		}
		for i := 0; c.gap > 0 && i < c.items; i++ {
			time.Sleep(c.gap)
			put(t, producer, items[i])
		}
		consumers.Wait()
	})
	wantEqual(t, "items handled", int(handled.Load()), c.items)
	wantEqual(t, "items left", length(t, producer), 0)
	if c.gap > 0 {
		spent.writes -= 2 * c.items
	}
	return spent
}

func takeAndAck(ctx context.Context, q *recipes.Queue, handle func(context.Context, *recipes.Item) error) {
	for item, err := q.Take(ctx); err == nil; item, err = q.Take(ctx) {
		_ = handle(ctx, item)
		_ = item.Ack(ctx) // The caller counts what is left.
	}
}

func TestCostOfACrowdOfConsumers(t *testing.T) {
	onOneProcessor(t)
	for name, c := range crowds {
		if !inCI && name != "Consume" && name != "instant jobs" { // Each takes a second or more.
			continue
		}
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				spent, items := c.drain(t, srv), float64(c.items)
				t.Logf("%.0f items/s, %.0f reads an item", items/spent.elapsed.Seconds(), float64(spent.reads)/items)
				if c.items < 1000 { // The crowd's first collision weighs more.
					wantAtMost(t, "writes an item", float64(spent.writes)/items, 6)
				} else {
					wantAtMost(t, "writes an item", float64(spent.writes)/items, 4)
					wantAtMost(t, "time", spent.elapsed, time.Duration(c.items)*time.Second/850)
				}
			})
		})
	}
}

func TestCostOfAHundredAdditions(t *testing.T) {
	onOneProcessor(t)
	for clients, most := range map[int]int{1: 10, 100: 1200} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			var all []zkclient.Client
			for range clients {
				all = append(all, remote(t, srv))
			}
			var sums sync.Map
			var adders sync.WaitGroup
			spent := measure(srv, func() {
				for i := range 100 {
					adders.Go(func() {
						sum, err := recipes.NewCounter(all[i%clients], "/n").Add(t.Context(), 1)
						if _, again := sums.Swap(sum, true); again || err != nil || sum < 1 || sum > 100 {
							t.Errorf("Add returned %d, %v", sum, err)
						}
					})
				}
				adders.Wait()
			})
			wantAtMost(t, fmt.Sprintf("writes from %d clients, in %v", clients, spent.elapsed), spent.writes, most)
		})
	}
}

func TestCostOfWatchingAThousandNodes(t *testing.T) {
	onOneProcessor(t)
	for _, fanOut := range []int{1000, 10, 2} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			writer, c := srv.Connect(), remote(t, srv)
			nodes := []string{got(writer.Create("/t", nil, 0, anyone)).must(t)}
			for i := range 1000 {
				nodes = append(nodes, got(writer.Create(fmt.Sprint(nodes[i/fanOut], "/", i), nil, 0, anyone)).must(t))
			}
			next := puller(t, recipes.WatchTree(t.Context(), c, "/t"))
			first := measure(srv, func() { wantEqual(t, "nodes", len(next()), len(nodes)) })
			wantAtMost(t, fmt.Sprint("round trips with a fan-out of ", fanOut), first.roundTrips(), 25)
			for what, interrupt := range map[string]func(int64) bool{"a reconnect": srv.Disconnect, "an expiry": srv.Expire} {
				before := c.Status()
				interrupt(before.SessionID)
				got(writer.Set(nodes[1000], []byte(what), -1)).must(t)
				<-before.Changed
				got(zkclient.AwaitSession(t.Context(), c)).must(t)
				again := measure(srv, func() { wantEqual(t, "change", string(next()[0].Data), what) })
				wantAtMost(t, "round trips after "+what, again.roundTrips(), 25)
			}
		})
	}
}

func TestCostOfListingAThousand(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		members, c := srv.Connect(), remote(t, srv)
		got(members.Create("/lock", nil, 0, anyone)).must(t)
		for _, name := range numbers(1000) {
			got(recipes.NewGroup(members, "/g").Join(t.Context(), name, nil)).must(t)
			got(members.Create("/lock/lock-", nil, zk.FlagEphemeralSequential, anyone)).must(t)
		}
		g, m := recipes.NewGroup(c, "/g"), recipes.NewMutex(c, "/lock")
		for name, list := range map[string]func() int{
			"Members":    func() int { return len(got(g.Members(t.Context())).must(t)) },
			"Watch":      func() int { return len(puller(t, g.Watch(t.Context()))()) },
			"Contenders": func() int { return len(got(m.Contenders(t.Context())).must(t)) },
		} {
			wantAtMost(t, "round trips for "+name, measure(srv, func() { wantEqual(t, name, list(), 1000) }).roundTrips(), 25)
		}
	})
}

// With -v this prints the table in docs/costs.md.
func TestCostOfEachOperation(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		ctx, c := t.Context(), remote(t, srv)
		var (
			mutex, rw, simple    = recipes.NewMutex(c, "/mutex"), recipes.NewRWMutex(c, "/rw"), recipes.NewSimpleLock(c, "/simple")
			semaphore, election  = recipes.NewSemaphore(c, "/semaphore", 2), recipes.NewElection(c, "/election")
			queue, counter       = recipes.NewQueue(c, "/queue"), recipes.NewCounter(c, "/counter")
			barrier, double, all = recipes.NewBarrier(c, "/barrier"), recipes.NewDoubleBarrier(c, "/double", 1), recipes.NewGroup(c, "/group")

			hold   *recipes.Hold
			item   *recipes.Item
			member *recipes.Membership
			round  *recipes.Round
		)
		unlock := func() error { return hold.Unlock(ctx) }
		noJob := func(context.Context, *recipes.Hold) error { return nil }
		operations := []struct {
			name               string
			roundTrips, writes int
			call               func() error
		}{
			{"Mutex.Lock", 2, 1, func() (err error) { hold, err = mutex.Lock(ctx); return err }},
			{"Unlock", 1, 1, unlock},
			{"Mutex.Do", 3, 2, func() error { return mutex.Do(ctx, noJob) }},
			{"Election.Lead", 4, 2, func() error { return election.Lead(ctx, nil, noJob) }},
			{"RWMutex.RLock", 2, 1, func() (err error) { hold, err = rw.RLock(ctx); return err }},
			{"Unlock", 1, 1, unlock},
			{"SimpleLock.Lock", 2, 1, func() (err error) { hold, err = simple.Lock(ctx); return err }},
			{"Unlock", 1, 1, unlock},
			{"Semaphore.Acquire", 2, 1, func() (err error) { hold, err = semaphore.Acquire(ctx); return err }},
			{"Unlock", 1, 1, unlock},
			{"Election.Campaign", 3, 1, func() (err error) { hold, err = election.Campaign(ctx, nil); return err }},
			{"Hold.SetData", 1, 1, func() error { return hold.SetData(ctx, nil) }},
			{"Election.Leader", 3, 1, func() error { return got(election.Leader(ctx)).err }},
			{"Unlock", 1, 1, unlock},
			{"Queue.Put", 2, 2, func() error { return queue.Put(ctx, nil) }},
			{"Queue.Len", 2, 1, func() error { return got(queue.Len(ctx)).err }},
			{"Queue.Take", 3, 1, func() (err error) { item, err = queue.Take(ctx); return err }},
			{"Item.Ack", 1, 1, func() error { return item.Ack(ctx) }},
			{"Counter.Add", 4, 3, func() error { return got(counter.Add(ctx, 1)).err }},
			{"Counter.Get", 2, 1, func() error { return got(counter.Get(ctx)).err }},
			{"Barrier.Raise", 4, 3, func() error { return barrier.Raise(ctx) }},
			{"Barrier.Lower", 4, 3, func() error { return barrier.Lower(ctx) }},
			{"Barrier.Wait", 2, 1, func() error { return barrier.Wait(ctx) }},
			{"DoubleBarrier.Enter", 7, 3, func() (err error) { round, err = double.Enter(ctx); return err }},
			{"Round.Leave", 2, 1, func() error { return round.Leave(ctx) }},
			{"Group.Join", 2, 1, func() (err error) { member, err = all.Join(ctx, "a", nil); return err }},
			{"Membership.SetData", 3, 2, func() error {
				defer time.Sleep(roundTrip) // The old node is deleted after the call has returned.
				return member.SetData(ctx, nil)
			}},
			{"Group.Members", 3, 1, func() error { return got(all.Members(ctx)).err }},
			{"Membership.Leave", 1, 1, func() error { return member.Leave(ctx) }},
		}
		for _, op := range slices.Concat(operations, operations) { // The first uses make the paths, and read ACLs.
			wantErr(t, op.call(), nil)
		}
		for _, op := range operations {
			for _, path := range []string{"/mutex", "/rw", "/semaphore", "/election", "/double", "/group"} {
				skipASequenceNumber(t, srv.Connect(), path)
			}
			spent := measure(srv, func() { wantErr(t, op.call(), nil) })
			t.Logf("| %s | %d | %d | %d |", op.name, spent.roundTrips(), spent.writes, spent.reads)
			if spent.roundTrips() > op.roundTrips || spent.writes > op.writes {
				t.Errorf("%s should take %d round trips and %d writes", op.name, op.roundTrips, op.writes)
			}
		}
	})
}

// skipASequenceNumber keeps a recipe from predicting its node's name, which would save it a
// round trip. It leaves alone a path that is in use.
func skipASequenceNumber(t *testing.T, c zkclient.Client, path string) {
	if names, _, _ := c.Children(path); len(names) > 0 {
		return
	}
	node := path + "/other"
	got(c.Multi(&zk.CreateRequest{Path: node, Acl: anyone}, &zk.DeleteRequest{Path: node})).must(t)
}

func TestCostOfConsumingAlone(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		const items = 100
		spent := crowd{consumers: 1, items: items, job: func(int) time.Duration { return 0 }}.drain(t, srv)
		wantAtMost(t, "round trips an item", float64(spent.roundTrips())/items, 2.2)
		wantAtMost(t, "writes an item", float64(spent.writes)/items, 2.2)
	})
}

func TestCostOfSharingOutAHundredShards(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		names, owned := numbers(100), make(chan struct{}, 200)
		join := func(member string, share int) cost {
			shards := recipes.NewShards(remote(t, srv), "/s", names)
			return measure(srv, func() {
				start(t.Context(), valueless(func(ctx context.Context) error {
					return shards.Run(ctx, member, func(context.Context, string, *recipes.Hold) error {
						owned <- struct{}{}
						return nil
					})
				}))
				for range share {
					<-owned
				}
			})
		}
		first, second := join("a", 100), join("b", 50)
		wantAtMost(t, "round trips for the first member", first.roundTrips(), 30)
		wantAtMost(t, "writes for the first member", first.writes, 210)
		wantAtMost(t, "round trips for the second", second.roundTrips(), 20)
		wantAtMost(t, "writes for the second", second.writes, 110)
		shards := recipes.NewShards(remote(t, srv), "/s", names)
		owners := measure(srv, func() { wantEqual(t, "owners", len(got(shards.Owners(t.Context())).must(t)), 100) })
		wantAtMost(t, "round trips for Owners", owners.roundTrips(), 3)
		wantAtMost(t, "writes for Owners", owners.writes, 1)
	})
}
