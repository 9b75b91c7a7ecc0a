package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

// Dialer connects to one server. The zero value uses plain TCP.
type Dialer struct {
	Dial zk.Dialer   // nil for TCP
	TLS  *tls.Config // nil for none

	mu    sync.Mutex
	turns map[string]int // for each name, which of its addresses is next
}

// lookupHost is a variable for tests.
var lookupHost = net.DefaultResolver.LookupHost

// Connect connects to "host:port" within timeout.
func (d *Dialer) Connect(ctx context.Context, server string, timeout time.Duration) (net.Conn, error) {
	deadline := time.Now().Add(timeout)
	var (
		conn net.Conn
		err  error
	)
	if d.Dial != nil {
		conn, err = d.Dial("tcp", server, timeout)
	} else {
		conn, err = d.dialTCP(ctx, server, deadline)
	}
	if err != nil || d.TLS == nil {
		return conn, err
	}
	return d.secure(ctx, conn, server, deadline)
}

// dialTCP resolves the name afresh. A name may stand for a whole ensemble, and a
// frozen member still accepts, so each attempt begins with another address.
func (d *Dialer) dialTCP(ctx context.Context, server string, deadline time.Time) (net.Conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	addresses, err := lookupHost(ctx, host)
	if err != nil {
		return nil, err
	}
	slices.Sort(addresses)
	each := net.Dialer{Timeout: time.Until(deadline) / time.Duration(min(len(addresses), 3))}
	var errs []error
	for range addresses {
		address := addresses[d.nextTurn(server)%len(addresses)]
		conn, err := each.DialContext(ctx, "tcp", net.JoinHostPort(address, port))
		if err == nil {
			return conn, nil
		}
		errs = append(errs, err)
		if ctx.Err() != nil {
			break
		}
	}
	return nil, errors.Join(errs...)
}

func (d *Dialer) nextTurn(server string) int {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.turns == nil {
		d.turns = make(map[string]int)
	}
	if _, known := d.turns[server]; !known {
		d.turns[server] = rand.N(1 << 16) // Clients spread over the addresses.
	}
	d.turns[server]++
	return d.turns[server]
}

// repeatTurn makes the next connection to server go to the same address as the last.
func (d *Dialer) repeatTurn(server string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, known := d.turns[server]; known {
		d.turns[server]--
	}
}

func (d *Dialer) secure(ctx context.Context, conn net.Conn, server string, deadline time.Time) (net.Conn, error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	config := d.TLS
	if config.ServerName == "" {
		config = config.Clone()
		config.ServerName, _, _ = net.SplitHostPort(server)
	}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return abruptTLS{secured}, nil
}

// abruptTLS closes with no farewell, which could wait five seconds on a frozen peer.
type abruptTLS struct{ *tls.Conn }

func (c abruptTLS) Close() error { return c.NetConn().Close() }
