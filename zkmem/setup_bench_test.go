package zkmem_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// BenchmarkTLS times a server with an authority of its own, and reads of two sizes over TCP.
func BenchmarkTLS(b *testing.B) {
	b.Run("fresh", func(b *testing.B) {
		for b.Loop() {
			srv := zkmem.New(zkmem.TLS(nil))
			srv.ClientTLS("client")
			srv.Close()
		}
	})
	for _, size := range []int{64, 1_000_000} {
		b.Run(fmt.Sprint("get/", size), func(b *testing.B) {
			srv, settings := zkmem.StartTLS(b)
			c, err := zkclient.Connect(b.Context(), srv.Addrs(), time.Minute, zkclient.WithTLS(settings))
			noError(b, err)
			defer c.Close()
			makeNode(b, c, "/n", strings.Repeat("x", size), 0)
			b.SetBytes(int64(size))
			for b.Loop() {
				if _, _, err := c.Get("/n"); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReadConfig(b *testing.B) {
	for _, keys := range []int{10, 50_000} {
		var text strings.Builder
		text.WriteString("tickTime=2000\n")
		for i := range keys {
			fmt.Fprintf(&text, "key.%d=value\n", i)
		}
		b.Run(fmt.Sprint(keys), func(b *testing.B) {
			for b.Loop() {
				if _, err := zkmem.ReadConfig(strings.NewReader(text.String())); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
