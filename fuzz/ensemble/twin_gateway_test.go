package ensemble

import (
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// gateway carries one client's TCP connections to one member.
type gateway struct {
	address string
	resets  atomic.Bool // it turns every new connection away
	dials   atomic.Int32

	passage sync.RWMutex // is locked while the gateway is cut
	isCut   bool
}

func newGateway(t *testing.T, member string) *gateway {
	listener := listen(t)
	g := &gateway{address: listener.Addr().String()}
	t.Cleanup(g.heal)
	go func() {
		for {
			client, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			g.dials.Add(1)
			go g.carry(client, member)
		}
	}()
	return g
}

func listen(t *testing.T) *net.TCPListener {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	return listener
}

// cut holds back all that either side sends, hang-ups included, until heal.
func (g *gateway) cut() {
	g.passage.Lock()
	g.isCut = true
}

func (g *gateway) heal() {
	if g.isCut {
		g.isCut = false
		g.passage.Unlock()
	}
}

func (g *gateway) carry(client *net.TCPConn, member string) {
	defer client.Close()
	if g.resets.Load() {
		_ = client.SetLinger(0) // So that a storm of dials uses up no ports.
		return
	}
	server, err := net.Dial("tcp", member)
	if err != nil {
		return
	}
	go g.forward(client, server)
	g.forward(server, client)
}

func (g *gateway) forward(from, to net.Conn) {
	defer to.Close()
	buffer := make([]byte, 4<<10)
	for {
		n, err := from.Read(buffer)
		g.passage.RLock()
		_, _ = to.Write(buffer[:n]) // The other direction sees the failure.
		g.passage.RUnlock()
		if err != nil {
			return
		}
	}
}
