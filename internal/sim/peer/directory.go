// Package peer is the names, listeners and dials of simulated processes. Its
// methods take the loop's lock.
package peer

import (
	"cmp"
	"context"
	"hash/crc32"
	"net"
	"net/netip"
	"strings"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// Directory is one run's name service, and who listens where.
type Directory struct {
	loop      *loop.Loop
	hosts     map[string]*network.Host // by name, in lower case
	names     map[netip.Addr]string    // that have been looked up
	listeners map[endpoint]*listener
	lastPort  map[*network.Host]uint16
	used      bool // someone has listened
}

type endpoint struct {
	host  *network.Host
	port  uint16
	iface netip.Addr // as interfaceOf gives it; zero for all of the host's
}

// NewDirectory returns a directory with no hosts.
func NewDirectory(l *loop.Loop) *Directory {
	return &Directory{
		loop: l, hosts: map[string]*network.Host{}, names: map[netip.Addr]string{},
		listeners: map[endpoint]*listener{}, lastPort: map[*network.Host]uint16{},
	}
}

// Add gives a host its name.
func (d *Directory) Add(name string, h *network.Host) {
	d.loop.Hold()
	defer d.loop.Release()
	d.hosts[strings.ToLower(name)] = h
}

// Used reports whether anyone has listened.
func (d *Directory) Used() bool {
	d.loop.Hold()
	defer d.loop.Release()
	return d.used
}

// Lookup resolves every name, to a hash of it, so that the order of look-ups does not matter.
func (d *Directory) Lookup(name string) netip.Addr {
	name = strings.ToLower(strings.TrimSuffix(name, "."))
	if name == "localhost" {
		return loopback
	}
	d.loop.Hold()
	defer d.loop.Release()
	sum := crc32.ChecksumIEEE([]byte(name))
	address := netip.AddrFrom4([4]byte{10, byte(sum >> 16), byte(sum >> 8), byte(sum)})
	for d.names[address] != "" && d.names[address] != name {
		address = address.Next()
	}
	d.names[address] = name
	return address
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// isLocal reports whether a dial to the address stays on the caller's host.
func isLocal(address netip.Addr) bool {
	return !address.IsValid() || address.IsLoopback() || address.Unmap().IsUnspecified()
}

// hostAt is nil if no process has the address. A process also answers to its name with a domain.
func (d *Directory) hostAt(address netip.Addr, caller *network.Host) *network.Host {
	if isLocal(address) {
		return caller
	}
	name := d.names[address.Unmap()]
	label, _, _ := strings.Cut(name, ".")
	return cmp.Or(d.hosts[name], d.hosts[label])
}

// external stands for a host's one address on the network, whichever name led to it.
var external = netip.AddrFrom4([4]byte{10, 0, 0, 0})

// interfaceOf tells apart the addresses of one host. Localhost is one name for ::1 and 127.0.0.1.
func interfaceOf(address netip.Addr) netip.Addr {
	switch {
	case !isLocal(address):
		return external
	case address.IsLoopback() && address.Unmap().Is4():
		return address.Unmap()
	}
	return loopback
}

// isTaken reports whether a listener stands in the way of one at the endpoint.
func (d *Directory) isTaken(at endpoint) bool {
	for other := range d.listeners {
		overlaps := other.iface == at.iface || !other.iface.IsValid() || !at.iface.IsValid()
		if other.host == at.host && other.port == at.port && overlaps {
			return true
		}
	}
	return false
}

func (d *Directory) freePort(h *network.Host) uint16 {
	const first, count = 1 << 15, 1 << 15
	for {
		d.lastPort[h]++
		if port := first + d.lastPort[h]%count; !d.isTaken(endpoint{host: h, port: port}) {
			return port
		}
	}
}

// Dial connects the host with the given name to a listener.
func (d *Directory) Dial(ctx context.Context, name string, from *network.Host, to netip.AddrPort) (net.Conn, error) {
	local := d.Lookup(name)
	if err := AwaitAnswer(ctx, func() bool { return d.answers(from, to) }); err != nil {
		return nil, err
	}
	d.loop.Lock()
	defer d.loop.Unlock()
	host := d.hostAt(to.Addr(), from)
	l := cmp.Or(d.listeners[endpoint{host, to.Port(), interfaceOf(to.Addr())}], d.listeners[endpoint{host: host, port: to.Port()}])
	if l == nil {
		return nil, network.Failure("dial", syscall.ECONNREFUSED)
	}
	if isLocal(to.Addr()) {
		local = loopback
	}
	to = netip.AddrPortFrom(cmp.Or(to.Addr().Unmap(), loopback), to.Port())
	dialled, accepted := network.Connect(from, host, netip.AddrPortFrom(local, d.freePort(from)), to, l.changed.Broadcast)
	l.backlog = append(l.backlog, accepted)
	return dialled, nil
}

func (d *Directory) answers(from *network.Host, to netip.AddrPort) bool {
	d.loop.Hold()
	defer d.loop.Release()
	if host := d.hostAt(to.Addr(), from); host != nil {
		return host.AnswersDialFrom(from)
	}
	return !from.IsStalled()
}

// AwaitAnswer waits as a dial does on Linux: it tries after 1 s, 2 s more, and so on, for 127 s.
func AwaitAnswer(ctx context.Context, answers func() bool) error {
	for pause := time.Second; !answers(); pause *= 2 {
		select {
		case <-ctx.Done():
			return network.Failure("dial", ctx.Err())
		case <-time.After(pause):
		}
		if pause > time.Minute {
			return network.Failure("dial", syscall.ETIMEDOUT)
		}
	}
	return nil
}
