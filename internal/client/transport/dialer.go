package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/reconnect"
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

// address is where a connection leads.
type address struct {
	server   string // as it was named
	endpoint string // "ip:port"; empty for any of the name's, or where a custom dialer looks it up
}

func (a address) equals(b address) bool {
	return cmp.Or(a.endpoint, a.server) == cmp.Or(b.endpoint, b.server)
}

func (a address) isIPv6() bool { return strings.HasPrefix(a.endpoint, "[") }

// Connect connects to "host:port" within timeout.
func (d *Dialer) Connect(ctx context.Context, server string, timeout time.Duration) (net.Conn, error) {
	conn, _, err := d.connect(ctx, address{server: server}, timeout)
	return conn, err
}

// open returns a connection whose deadline is that for a handshake.
func (d *Dialer) open(ctx context.Context, to address, pace reconnect.Pace) (net.Conn, address, error) {
	deadline := time.Now().Add(pace.HandshakeTimeout())
	conn, reached, err := d.connect(ctx, to, pace.DialTimeout())
	if err == nil {
		_ = conn.SetDeadline(deadline) // It fails only on a socket that is closed.
	}
	return conn, reached, err
}

func (d *Dialer) connect(ctx context.Context, to address, timeout time.Duration) (conn net.Conn, reached address, err error) {
	deadline := time.Now().Add(timeout)
	if d.Dial != nil {
		conn, err = d.Dial("tcp", to.server, timeout)
	} else {
		conn, to, err = d.dialTCP(ctx, to, deadline)
	}
	if err == nil && d.TLS != nil {
		conn, err = d.secure(ctx, conn, to.server, deadline)
	}
	return conn, to, err
}

// dialTCP resolves the name afresh. A name may stand for a whole ensemble, and a
// frozen member still accepts, so each attempt begins with another address.
func (d *Dialer) dialTCP(ctx context.Context, to address, deadline time.Time) (conn net.Conn, reached address, err error) {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	if to.endpoint != "" {
		conn, err = new(net.Dialer).DialContext(ctx, "tcp", to.endpoint)
		return conn, to, err
	}
	addresses, err := lookUp(ctx, to.server)
	if err != nil {
		return nil, to, err
	}
	each := net.Dialer{Timeout: time.Until(deadline) / time.Duration(min(len(addresses), 3))}
	var errs []error
	for range addresses {
		next := addresses[d.nextTurn(to.server)%len(addresses)]
		conn, err := each.DialContext(ctx, "tcp", next.endpoint)
		if err == nil {
			return conn, next, nil
		}
		errs = append(errs, err)
		if ctx.Err() != nil {
			break
		}
	}
	return nil, to, errors.Join(errs...)
}

func lookUp(ctx context.Context, server string) (addresses []address, err error) {
	host, port, err := net.SplitHostPort(server)
	if err != nil {
		return nil, err
	}
	ips, err := lookupHost(ctx, host)
	for _, ip := range slices.Sorted(slices.Values(ips)) {
		addresses = append(addresses, address{server, net.JoinHostPort(ip, port)})
	}
	return addresses, err
}

// resolve lists each address of servers once. A name that cannot be looked up stands for one.
// A name with both kinds of IP address has each server twice, so only those of sample's kind count.
func (d *Dialer) resolve(ctx context.Context, servers []string, sample address, timeout time.Duration) (all []address) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	isOtherKind := func(a address) bool { return a.isIPv6() != sample.isIPv6() }
	for _, server := range servers {
		var found []address
		if d.Dial == nil {
			found, _ = lookUp(ctx, server)
		}
		if alike := slices.DeleteFunc(slices.Clone(found), isOtherKind); len(alike) > 0 {
			found = alike
		}
		if len(found) == 0 {
			found = []address{{server: server}}
		}
		for _, a := range found {
			if !slices.ContainsFunc(all, a.equals) {
				all = append(all, a)
			}
		}
	}
	return all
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
