package recipes_test

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// behindNarrowLink connects to srv over a link with deep buffers, as a real one has.
func behindNarrowLink(t *testing.T, srv *zkmem.Server, bytesPerSecond int) zkclient.Client {
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		far, err := srv.Dial(network, address, timeout)
		if err != nil {
			return nil, err
		}
		own, near := net.Pipe()
		go trickle(far, near, bytesPerSecond)
		go trickle(near, far, bytesPerSecond)
		return own, nil
	}
	c := got(zkclient.Connect(t.Context(), srv.Servers(), zkmem.DefaultSessionTimeout, zkclient.WithDialer(dial))).must(t)
	t.Cleanup(func() {
		c.Close()
		time.Sleep(time.Minute) // The link drains.
	})
	return c
}

func trickle(to io.WriteCloser, from io.Reader, bytesPerSecond int) {
	chunks := make(chan []byte, 1<<14)
	go func() {
		defer to.Close()
		for chunk := range chunks {
			time.Sleep(time.Duration(len(chunk)) * time.Second / time.Duration(bytesPerSecond))
			_, _ = to.Write(chunk) // The reader at that end finds out.
		}
	}()
	defer close(chunks)
	for buffer := make([]byte, 32<<10); ; {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		chunks <- bytes.Clone(buffer[:n])
	}
}
