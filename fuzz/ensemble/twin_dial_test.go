package ensemble

import (
	"net"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
)

// onOneProcessor makes goroutines take turns, as they do in a simulation.
func onOneProcessor(t *testing.T) {
	processors := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(processors) })
}

// A busy machine only makes these longer. To resume a session on the leader is the quickest handshake there is.
func TestTwinReconnectTakesTime(t *testing.T) {
	const tries, instant = 21, 10 * time.Microsecond
	cluster := twinCluster.Get(t)
	leader := cluster.Addrs()[cluster.Leader()]
	hello := &proto.Handshake{Timeout: int32(longSession.Milliseconds())}
	var took []time.Duration
	for range tries {
		began := time.Now()
		conn, err := net.Dial("tcp", leader)
		check(t, err)
		check(t, conn.SetDeadline(began.Add(patience)))
		_, err = conn.Write(wire.AppendRequest(nil, &proto.Request{Op: proto.OpConnect, Hello: hello}))
		check(t, err)
		frame, err := wire.ReadFrame(conn, nil, wire.MaxHandshake)
		check(t, err)
		took = append(took, time.Since(began))
		conn.Close()
		hello, err = wire.DecodeGreeting(frame[wire.LengthSize:])
		check(t, err)
	}
	slices.Sort(took)
	t.Logf("a dial and a handshake take at least %v, and %v at the median", took[0], took[tries/2])
	if took[tries/2] < 5*instant {
		t.Error("that is as good as instant")
	}
}

func TestTwinOtherGoroutinesRunDuringADial(t *testing.T) {
	const tries = 40 // The server has a backlog of 50.
	member := twinCluster.Get(t).Addrs()[0]
	onOneProcessor(t)
	overtaken := 0
	for range tries {
		var hasRun atomic.Bool
		go hasRun.Store(true)
		conn, err := net.Dial("tcp", member)
		if hasRun.Load() {
			overtaken++
		}
		check(t, err)
		conn.Close()
	}
	t.Logf("another goroutine ran during %d of %d dials", overtaken, tries)
	if overtaken < tries/4 { // Preemption alone could explain a few.
		t.Error("a dial does not give way")
	}
}

func TestTwinBusyClientGetsItsSessionAfterAnOutage(t *testing.T) {
	const outage = twinTick
	member := twinCluster.Get(t).Addrs()[0]
	onOneProcessor(t)
	// Only a timer ends the outage, so time must pass while the client is busy.
	connectInOutage := func(s *stage, hosts zk.HostProvider) (*zk.Conn, *gateway) {
		g := newGateway(t, member)
		g.resets.Store(true)
		time.AfterFunc(outage, func() { g.resets.Store(false) })
		conn, _, err := zk.Connect([]string{g.address}, longSession, zk.WithHostProvider(hosts), zk.WithLogger(noLog{}),
			zk.WithDialer(func(string, string, time.Duration) (net.Conn, error) { return net.Dial("tcp", g.address) }))
		check(s.t, err)
		return conn, g
	}
	t.Run("no pause", func(t *testing.T) {
		onRealServers(t, func(s *stage) {
			var stopped atomic.Bool
			conn, g := connectInOutage(s, eagerHosts{&stopped})
			defer conn.Close()
			defer stopped.Store(true)
			s.await("a session", func() bool { return conn.State() == zk.StateHasSession })
			t.Logf("%d dials", g.dials.Load())
			s.want(g.dials.Load() > 10, "the client paused")
		})
	})
	t.Run("Gosched", func(t *testing.T) {
		onRealServers(t, func(s *stage) {
			began := time.Now()
			conn, g := connectInOutage(s, zk.NewDNSHostProvider())
			defer conn.Close()
			for conn.State() != zk.StateHasSession {
				s.want(time.Since(began) < stepTimeout, "the spin has starved the client")
				runtime.Gosched()
			}
			s.want(g.dials.Load() > 1, "the client missed the outage")
		})
	})
}
