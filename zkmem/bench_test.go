package zkmem_test

import (
	"io"
	"log"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func BenchmarkFreshServer(b *testing.B) {
	b.ReportAllocs()
	for b.Loop() {
		srv := zkmem.New()
		if _, _, err := srv.Connect().Exists("/"); err != nil {
			b.Fatal(err)
		}
		srv.Close()
	}
}

func BenchmarkCalls(b *testing.B) {
	doors := []struct {
		name    string
		connect func(*zkmem.Server) (zkclient.Client, error)
	}{
		{"fake", func(srv *zkmem.Server) (zkclient.Client, error) { return srv.Connect(), nil }},
		{"dial", func(srv *zkmem.Server) (zkclient.Client, error) {
			return zkclient.Connect(b.Context(), srv.Servers(), 10*time.Second, zkclient.WithDialer(srv.Dial))
		}},
		{"tcp", func(srv *zkmem.Server) (zkclient.Client, error) {
			return zkclient.Connect(b.Context(), srv.Addrs(), 10*time.Second)
		}},
	}
	data := make([]byte, 64)
	calls := []struct {
		name string
		do   func(zkclient.Client) error
	}{
		{"get", func(c zkclient.Client) error { _, _, err := c.Get("/app"); return err }},
		{"set", func(c zkclient.Client) error { _, err := c.Set("/app", data, -1); return err }},
		{"create+delete", func(c zkclient.Client) error {
			if _, err := c.Create("/app/node", data, 0, open); err != nil {
				return err
			}
			return c.Delete("/app/node", -1)
		}},
	}
	for _, door := range doors {
		for _, call := range calls {
			b.Run(door.name+"/"+call.name, func(b *testing.B) {
				c, err := door.connect(zkmem.Start(b))
				if err != nil {
					b.Fatal(err)
				}
				defer c.Close()
				if _, err := c.Create("/app", data, 0, open); err != nil {
					b.Fatal(err)
				}
				b.ReportAllocs()
				for b.Loop() {
					if err := call.do(c); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkExpiryByPartition is a whole test in which a stock client loses its session.
func BenchmarkExpiryByPartition(b *testing.B) {
	defer log.SetOutput(log.Writer())
	log.SetOutput(io.Discard) // go-zookeeper logs each lost connection.
	left := b.N
	// A bubble needs a *testing.T, and this is the only way from a benchmark to one.
	passed := testing.RunTests(func(string, string) (bool, error) { return true, nil }, []testing.InternalTest{{
		Name: b.Name(),
		F: func(t *testing.T) {
			for ; left > 0; left-- {
				TestWorkerLosesItsNode(t)
			}
		},
	}})
	if !passed {
		b.Fail()
	}
}
