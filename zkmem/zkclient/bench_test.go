package zkclient_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func clientOfKind(b *testing.B, srv *zkmem.Server, kind string) func(context.Context) zkclient.Conn {
	switch kind {
	case "fake":
		return srv.Connect().WithContext
	case "Connect":
		return connect(b, srv, timeout, asItIs).WithContext
	}
	conn, _, err := zk.Connect(srv.Servers(), timeout, zk.WithDialer(srv.Dial), zk.WithLogInfo(false))
	must(b, err)
	b.Cleanup(conn.Close)
	_, err = conn.Sync("/")
	must(b, err)
	return func(context.Context) zkclient.Conn { return conn }
}

// BenchmarkCallsUnderWay piles up calls behind a partition, each with a context of its
// own, and then heals it. A bare *zk.Conn, which takes no context, shows what so many
// goroutines cost by themselves.
func BenchmarkCallsUnderWay(b *testing.B) {
	const callers = 10_000
	for _, kind := range []string{"fake", "Connect", "zk.Conn"} {
		for _, underWay := range []int{100, callers} {
			b.Run(fmt.Sprint(kind, "/", underWay), func(b *testing.B) {
				srv := zkmem.Start(b)
				withContext := clientOfKind(b, srv, kind)
				session := withContext(b.Context()).SessionID()
				var begun, ended sync.WaitGroup
				turns := make(chan struct{})
				defer close(turns)
				for range callers {
					go func() {
						for range turns {
							ctx, cancel := context.WithCancel(context.Background())
							begun.Done()
							if _, _, err := withContext(ctx).Get("/"); err != nil {
								b.Error(err)
							}
							cancel()
							ended.Done()
						}
					}()
				}
				for b.Loop() {
					for range callers / underWay {
						srv.Partition(session)
						begun.Add(underWay)
						ended.Add(underWay)
						for range underWay {
							turns <- struct{}{}
						}
						begun.Wait()
						srv.Heal(session)
						ended.Wait()
					}
				}
				b.ReportMetric(0, "ns/op")
				b.ReportMetric(float64(b.Elapsed())/float64(b.N*callers), "ns/call")
			})
		}
	}
}
