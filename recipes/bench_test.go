package recipes_test

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const addedRoundTrip = 2 * time.Millisecond

// distantConn delivers each write late, without holding up the next.
type distantConn struct {
	net.Conn
	delay time.Duration
	last  chan struct{} // closed once the latest write is out
}

func dialDistant(network, address string, timeout time.Duration) (net.Conn, error) {
	return distant(net.DialTimeout(network, address, timeout))
}

func distant(conn net.Conn, err error) (net.Conn, error) {
	if err != nil {
		return nil, err
	}
	return delayWrites(conn, addedRoundTrip), nil
}

func delayWrites(conn net.Conn, delay time.Duration) net.Conn {
	c := &distantConn{conn, delay, make(chan struct{})}
	close(c.last)
	return c
}

func (c *distantConn) Write(p []byte) (int, error) {
	p, before, done := bytes.Clone(p), c.last, make(chan struct{})
	c.last = done
	time.AfterFunc(c.delay, func() {
		defer close(done)
		<-before
		_, _ = c.Conn.Write(p) // The reader finds out.
	})
	return len(p), nil
}

// BenchmarkHandOff takes and releases one lock on real ZooKeeper. Mutex and
// zk.Lock take turns, so that both meet the same noise.
func BenchmarkHandOff(b *testing.B) {
	servers := realzk.Start(b, realzk.ForBenchmark()).Addrs()
	contenders := func(b *testing.B, count int, dial zk.Dialer) (ours, theirs []func() error) {
		for range count {
			c := got(zkclient.Connect(b.Context(), servers, 10*time.Second, zkclient.WithDialer(dial))).must(b)
			b.Cleanup(c.Close)
			m, l := recipes.NewMutex(c, "/lock"), zk.NewLock(stockConn(b, servers, dial), "/lock", anyone)
			ours = append(ours, func() error { return lockAndUnlock(b.Context(), m) })
			theirs = append(theirs, func() error { return cmp.Or(l.Lock(), l.Unlock()) })
		}
		return ours, theirs
	}
	_, warmUp := contenders(b, 4, net.DialTimeout)
	timeHolds(b, warmUp, 10_000)

	for _, c := range []struct {
		name    string
		clients int
		inTurn  bool
	}{
		{"one client", 1, false},
		{"two in turn", 2, true},
		{"eight at once", 8, false},
	} {
		b.Run(c.name, func(b *testing.B) {
			ours, theirs := contenders(b, c.clients, dialDistant)
			if c.inTurn {
				ours, theirs = inTurn(ours), inTurn(theirs)
			}
			holds := 100 * len(ours)
			var ourTime, theirTime time.Duration
			for b.Loop() {
				ourTime += timeHolds(b, ours, holds)
				theirTime += timeHolds(b, theirs, holds)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(b.N*holds)/ourTime.Seconds(), "Mutex-holds/s")
			b.ReportMetric(float64(b.N*holds)/theirTime.Seconds(), "zk.Lock-holds/s")
			b.ReportMetric(theirTime.Seconds()/ourTime.Seconds(), "x-zk.Lock")
		})
	}
}

// inTurn makes one contender of several, who then never meet.
func inTurn(contenders []func() error) []func() error {
	turn := 0
	return []func() error{func() error {
		turn++
		return contenders[turn%len(contenders)]()
	}}
}

// timeHolds has contenders lock and unlock until they have made so many holds between them.
func timeHolds(b *testing.B, contenders []func() error, holds int) time.Duration {
	var started atomic.Int64
	var wg sync.WaitGroup
	began := time.Now()
	for _, cycle := range contenders {
		wg.Go(func() {
			for started.Add(1) <= int64(holds) {
				if err := cycle(); err != nil {
					b.Error(err)
				}
			}
		})
	}
	wg.Wait()
	return time.Since(began)
}

func lockAndUnlock(ctx context.Context, m *recipes.Mutex) error {
	hold, err := m.Lock(ctx)
	if err != nil {
		return err
	}
	return hold.Unlock(ctx)
}

// BenchmarkScale reports the cost of each waiter or item, at full size and at a tenth.
func BenchmarkScale(b *testing.B) {
	for _, work := range []struct {
		name string
		size int
		run  func(*testing.B, *zkmem.Server, int)
	}{
		{"waiters", 1000, passLockAlong},
		{"queue", 50_000, fillAndDrain},
	} {
		for _, size := range []int{work.size / 10, work.size} {
			b.Run(fmt.Sprintf("%s/%d", work.name, size), func(b *testing.B) {
				for b.Loop() {
					srv := zkmem.New()
					work.run(b, srv, size)
					srv.Close()
				}
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*size), "ns/item")
			})
		}
	}
}

func passLockAlong(b *testing.B, srv *zkmem.Server, waiters int) {
	first := got(recipes.NewMutex(srv.Connect(), "/lock").Lock(b.Context())).must(b)
	var wg sync.WaitGroup
	for range waiters {
		wg.Go(func() {
			if err := lockAndUnlock(b.Context(), recipes.NewMutex(srv.Connect(), "/lock")); err != nil {
				b.Error(err)
			}
		})
	}
	wantErr(b, srv.WaitForChildren(b.Context(), "/lock", waiters+1), nil)
	unlock(b, first)
	wg.Wait()
}

func fillAndDrain(b *testing.B, srv *zkmem.Server, size int) {
	items := numbers(size)
	put(b, recipes.NewQueue(srv.Connect(), "/queue"), items...)
	consume(b, recipes.NewQueue(srv.Connect(), "/queue"), items...)
}
