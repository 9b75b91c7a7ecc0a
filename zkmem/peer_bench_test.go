package zkmem_test

import (
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const maxInFlight = 64

var payload = make([]byte, 64)

// workload is one operation on a node that its worker has to itself.
type workload struct {
	name  string
	calls int
	do    func(c zkclient.Conn, node string) error
}

var workloads = []workload{
	{"get", 1, func(c zkclient.Conn, node string) error { _, _, err := c.Get(node); return err }},
	{"set", 1, func(c zkclient.Conn, node string) error { _, err := c.Set(node, payload, -1); return err }},
	{"create+delete", 2, func(c zkclient.Conn, node string) error {
		child, err := c.Create(node+"/child", payload, 0, open)
		if err != nil {
			return err
		}
		return c.Delete(child, -1)
	}},
	{"zk.Lock", 3, func(c zkclient.Conn, node string) error {
		lock := zk.NewLock(c.(*zk.Conn), node, open)
		if err := lock.Lock(); err != nil {
			return err
		}
		return lock.Unlock()
	}},
}

// contender is a client of one server. The process is zero if it is this one.
type contender struct {
	conn    zkclient.Conn
	process process
}

func newContender(b *testing.B, conn zkclient.Conn, server process) contender {
	for i := range maxInFlight {
		makeNode(b, conn, "/"+strconv.Itoa(i), string(payload), 0)
	}
	return contender{conn, server}
}

func stockConn(b *testing.B, servers []string, dial zk.Dialer) *zk.Conn {
	conn, _, err := zk.Connect(servers, 40*time.Second, quietLog, zk.WithDialer(dial))
	noError(b, err)
	b.Cleanup(conn.Close)
	return conn
}

type tally struct {
	operations   int64
	elapsed, cpu time.Duration
}

func (t tally) rate() float64 { return float64(t.operations) / t.elapsed.Seconds() }

func (t tally) cpuEach() float64 { return float64(t.cpu.Nanoseconds()) / float64(t.operations) }

func (c contender) run(b *testing.B, w workload, inFlight int, length time.Duration, sum *tally) {
	var over atomic.Bool
	var workers sync.WaitGroup
	cpu, start := c.process.cpu(b), time.Now()
	time.AfterFunc(length, func() { over.Store(true) })
	for i := range inFlight {
		workers.Go(func() {
			node, done := "/"+strconv.Itoa(i), int64(0)
			for ; !over.Load(); done++ {
				if err := w.do(c.conn, node); err != nil {
					b.Error(err)
					break
				}
			}
			atomic.AddInt64(&sum.operations, done)
		})
	}
	workers.Wait()
	sum.elapsed += time.Since(start)
	sum.cpu += c.process.cpu(b) - cpu
}

// compare has the contenders take turns, so that a busy machine slows all alike.
func compare(b *testing.B, w workload, inFlight int, ours, zookeeper contender, others ...contender) []tally {
	const turn = 100 * time.Millisecond
	contenders := append([]contender{ours, zookeeper}, others...)
	for _, c := range contenders {
		c.run(b, w, inFlight, 3*turn, new(tally))
	}
	tallies := make([]tally, len(contenders))
	for b.Loop() {
		for range 10 {
			for i, c := range contenders {
				c.run(b, w, inFlight, turn, &tallies[i])
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(tallies[0].rate(), "zkmem-ops/s")
	b.ReportMetric(tallies[1].rate(), "zookeeper-ops/s")
	b.ReportMetric(tallies[0].rate()/tallies[1].rate(), "x-zookeeper")
	return tallies
}

// BenchmarkPeerCalls sets each door beside the stock client on a warm ZooKeeper.
func BenchmarkPeerCalls(b *testing.B) {
	cluster := realzk.Start(b, realzk.ForBenchmark())
	zookeeper := newContender(b, stockConn(b, cluster.Addrs(), net.DialTimeout), process(cluster.Pid(0)))
	for _, w := range workloads {
		zookeeper.run(b, w, maxInFlight, 5*time.Second, new(tally)) // For Java's compiler.
	}

	piped := zkmem.Start(b)
	for _, door := range []struct {
		name string
		conn zkclient.Conn
	}{{"fake", zkmem.Start(b).Connect()}, {"dial", stockConn(b, piped.Servers(), piped.Dial)}} {
		ours := newContender(b, door.conn, 0)
		for _, w := range workloads[:2] {
			b.Run(door.name+"/"+w.name, func(b *testing.B) { compare(b, w, 1, ours, zookeeper) })
		}
	}

	ours, idle := startContender(b, "zkmem"), startContender(b, "idle")
	for _, w := range workloads {
		for _, inFlight := range []int{1, maxInFlight} {
			b.Run("tcp/"+w.name+"/"+strconv.Itoa(inFlight), func(b *testing.B) {
				t := compare(b, w, inFlight, ours, zookeeper, idle)
				b.ReportMetric(100*t[0].rate()/t[2].rate(), "%-of-ceiling")
				b.ReportMetric(t[0].cpuEach()/float64(w.calls), "server-ns/call")
				b.ReportMetric(100*t[0].cpuEach()/t[1].cpuEach(), "%-of-zookeeper-cpu")
			})
		}
	}
}

// BenchmarkPeerFreshServer goes from nothing to the first answered call.
func BenchmarkPeerFreshServer(b *testing.B) {
	first := func(c zkclient.Conn) {
		if _, _, err := c.Exists("/"); err != nil {
			b.Fatal(err)
		}
	}
	quickest := time.Hour
	for range 3 {
		start := time.Now()
		cluster := realzk.Start(b) // Its default is tuned to start quickly.
		c := connectTCP(b, cluster.Addrs()...)
		first(c)
		quickest = min(quickest, time.Since(start))
		b.Logf("ZooKeeper: %v, %d MiB", time.Since(start).Round(time.Millisecond), process(cluster.Pid(0)).resident(b)>>20)
		c.Close()
		cluster.Kill(0)
	}

	for b.Loop() {
		srv := zkmem.New()
		first(srv.Connect())
		srv.Close()
	}
	b.ReportMetric(float64(quickest.Milliseconds()), "zookeeper-ms")
	b.ReportMetric(quickest.Seconds()*float64(b.N)/b.Elapsed().Seconds(), "x-zookeeper")

	const servers = 1000
	before := heapInUse()
	for range servers {
		first(zkmem.Start(b).Connect())
	}
	b.ReportMetric(float64(heapInUse()-before)/servers, "B/server")
}
