package zkmem_test

import (
	"bytes"
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

// atScale times what prepare returns, at a size and at a tenth of it. The cost
// of an item should be about the same at both.
func atScale(b *testing.B, name string, size int, prepare func(b *testing.B, srv *zkmem.Server, items int) (work func())) {
	for _, items := range []int{size / 10, size} {
		b.Run(fmt.Sprintf("%s/%d", name, items), func(b *testing.B) {
			for b.Loop() {
				b.StopTimer()
				srv := zkmem.New(zkmem.Tick(time.Millisecond))
				work := prepare(b, srv, items)
				b.StartTimer()
				work()
				b.StopTimer()
				srv.Close()
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*items), "ns/item")
		})
	}
}

// plant makes nodes in directories of a thousand, and returns the bytes in their paths and data.
func plant(b *testing.B, c *zkmem.Client, nodes int) (payload int) {
	const data = "sixteen bytes..."
	var directory string
	for i := range nodes {
		path := directory + "/node-" + strconv.Itoa(i)
		if i%1000 == 0 {
			directory = "/directory-" + strconv.Itoa(i)
			path = directory
		}
		if _, err := c.Create(path, []byte(data), 0, open); err != nil {
			b.Fatal(err)
		}
		payload += len(path) + len(data)
	}
	return payload
}

func BenchmarkScale(b *testing.B) {
	atScale(b, "nodes", 1_000_000, func(b *testing.B, srv *zkmem.Server, nodes int) func() {
		before := heapInUse()
		return func() {
			payload := plant(b, srv.Connect(), nodes)
			b.StopTimer()
			b.ReportMetric(float64(heapInUse()-before-payload)/float64(nodes), "B/node")
			b.StartTimer()
		}
	})
	atScale(b, "fixture", 1_000_000, func(b *testing.B, srv *zkmem.Server, nodes int) func() {
		plant(b, srv.Connect(), nodes)
		return func() {
			var text bytes.Buffer
			noError(b, srv.Snapshot().WriteFixture(&text))
			_, err := zkmem.ReadFixture(&text)
			noError(b, err)
		}
	})
	atScale(b, "children", 100_000, func(b *testing.B, srv *zkmem.Server, children int) func() {
		c := srv.Connect()
		makeNode(b, c, "/parent", "", 0)
		return func() {
			for range children {
				_, _ = c.Create("/parent/child-", nil, zk.FlagSequence, open) // The listing shows a failure.
			}
			names, _, _ := c.Children("/parent")
			wantEqual(b, "children", len(names), children)
			for _, name := range names {
				_ = c.Delete("/parent/"+name, -1)
			}
			noError(b, c.Delete("/parent", -1))
		}
	})
	atScale(b, "sessions-expiring", 10_000, func(b *testing.B, srv *zkmem.Server, sessions int) func() {
		makeNode(b, srv.Connect(), "/members", "", 0)
		for range sessions {
			makeNode(b, srv.Connect(zkmem.SessionTimeout(0)), "/members/m-", "", zk.FlagEphemeralSequential)
		}
		return func() { // The shortest timeout adds 3 ms.
			srv.Partition(zkmem.AllSessions)
			noError(b, srv.WaitForChildren(b.Context(), "/members", 0))
			srv.Heal(zkmem.AllSessions)
		}
	})
	atScale(b, "watches-on-many-nodes", 100_000, func(b *testing.B, srv *zkmem.Server, watches int) func() {
		watcher, writer := srv.Connect(), srv.Connect()
		return func() {
			events := make([]<-chan zk.Event, watches)
			for i := range events {
				_, _, events[i], _ = watcher.ExistsW("/" + strconv.Itoa(i))
			}
			srv.Disconnect(watcher.SessionID()) // They are all set again.
			for i := range events {
				if _, err := writer.Create("/"+strconv.Itoa(i), nil, 0, open); len(events[i]) == 0 {
					b.Fatal("no event", err)
				}
			}
		}
	})
	atScale(b, "watches-on-one-node", 100_000, func(b *testing.B, srv *zkmem.Server, watches int) func() {
		watchers := make([]*zkmem.Client, watches)
		for i := range watchers {
			watchers[i] = srv.Connect()
		}
		return func() {
			var last <-chan zk.Event
			for _, c := range watchers {
				_, _, last, _ = c.ExistsW("/signal")
			}
			makeNode(b, srv.Connect(), "/signal", "", 0)
			wantEqual(b, "the last watcher's events", len(last), 1)
		}
	})
}
