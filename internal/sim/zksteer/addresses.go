package zksteer

import (
	"net"
	"net/netip"
	"slices"

	"github.com/zksim/zksim/internal/server/server"
)

// Servers are the members' addresses: the server's own, with a host for each member, as in a real ensemble.
func (c *Cluster) Servers() []string {
	addresses := c.srv.Servers()
	for i, address := range addresses {
		host := netip.AddrFrom4([4]byte{127, 0, 0, byte(1 + i%c.srv.Members())})
		addresses[i] = netip.AddrPortFrom(host, netip.MustParseAddrPort(address).Port()).String()
	}
	return addresses
}

// indexOf is the place of an address among Servers or the server's own, or -1.
func (c *Cluster) indexOf(address netip.AddrPort) int {
	text := netip.AddrPortFrom(address.Addr().Unmap(), address.Port()).String()
	return max(slices.Index(c.Servers(), text), slices.Index(c.srv.Servers(), text))
}

// DialDirectly is for machine.ZooKeeper.
func (c *Cluster) DialDirectly(address string) (net.Conn, error) {
	if i := slices.Index(c.Servers(), address); i >= 0 {
		address = server.Address(i)
	}
	return c.srv.Dial(address)
}
