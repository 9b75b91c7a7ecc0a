// Package server puts the core on the network. It takes requests from links,
// from pipes and from TCP, applies the faults that a test has scripted, and
// answers questions on what happened.
//
// A method that package zkmem forwards takes the loop's lock, and is described
// there. For the rest, the caller holds it.
package server

import (
	"cmp"
	"crypto/tls"
	"iter"
	"log/slog"
	"maps"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/certs"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// MaxMembers is the size of the largest ensemble.
const MaxMembers = core.MaxMembers

// DefaultTick is ZooKeeper's sample tickTime.
const DefaultTick = 2 * time.Second

// Config is a server's settings.
type Config struct {
	core.Config
	Log       *slog.Logger // nil for none
	Record    bool
	Origin    func() core.Image // copies the tree to which Reset goes back
	Backwards bool              // fakes try the members in falling order

	MaxClientCnxns int              // zero for no limit
	MaxCnxns       int              // likewise
	LimitsMachines bool             // those two count only a scheduler's hosts, each as one address
	Words          []string         // the four-letter words allowed beside srvr; nil for all
	TLS            *tls.Config      // nil for none
	Authority      *certs.Authority // behind TLS, if the server has made its own
}

// Server is a ZooKeeper server, or an ensemble.
type Server struct {
	cfg     Config
	loop    *loop.Loop
	cluster *core.Cluster
	upkeep  loop.Timer // for the cluster's expiries and sweeps
	closed  bool
	hooks   Hooks

	local     network.Host   // of every client that no scheduler steers
	hosts     []network.Host // of the members, after that of the side door
	conns     connIndex
	quota     connQuota
	residents map[Resident]struct{}
	rotated   int // clients so far that left the choice of member to us

	partitions Partitions
	stalled    stalledRequests
	overload   overload
	injector   Injector
	waits      Waits
	ports      Ports
	journal    journal
}

// Hooks tell a scheduler what it cannot see on the links. Each may be nil.
type Hooks struct {
	Upkeep   func(expired []int64, reaped []string)
	Greeted  func(*Conn)           // a handshake has given it a session
	Asked    func(*Conn, *Message) // a client has handed over a request
	Harmed   func(error)           // see Inspector.Harm
	Scripted func(method string)   // see Server.Scripted
}

// Resident is a client that lives under the server's lock.
type Resident interface {
	ShutDown()
	// EndPause spares a test the rest of a pause between two rounds of attempts,
	// if the client has the given session, or none.
	EndPause(session int64)
}

// New returns a running server. It opens no socket and starts no goroutine.
func New(cfg Config) *Server {
	cfg.MaxPacket = cmp.Or(cfg.MaxPacket, proto.MaxPacket)
	s := &Server{cfg: cfg, hosts: make([]network.Host, 1+cfg.Members), residents: make(map[Resident]struct{})}
	s.cluster = core.New(&s.cfg.Config)
	s.cluster.Harmed = s.harmed
	s.loop = loop.New(cfg.Start, s.settled)
	s.upkeep.Fire = s.advance
	s.local.Init(s.loop)
	for i := range s.hosts {
		s.hosts[i].Init(s.loop)
	}
	s.conns.newest = make(map[int64]*Conn)
	s.quota.cfg, s.stalled.s, s.overload.s = &s.cfg, s, s
	s.injector.loop, s.waits.s, s.ports.s = s.loop, s, s
	s.journal = journal{log: cfg.Log, recording: cfg.Record, members: make([]traffic, cfg.Members)}
	return s
}

// Loop has the server's lock, time and timers. It needs no lock.
func (s *Server) Loop() *loop.Loop { return s.loop }

// Config has the settings. It needs no lock.
func (s *Server) Config() Config { return s.cfg }

// Cluster is the server's state.
func (s *Server) Cluster() *core.Cluster { return s.cluster }

// Local is the host of clients that no scheduler steers. It needs no lock.
func (s *Server) Local() *network.Host { return &s.local }

// HostOf is a member's. It needs no lock.
func (s *Server) HostOf(member int) *network.Host { return &s.hosts[member-core.SideDoor] }

// Injector has the faults that aim at one request. It needs no lock.
func (s *Server) Injector() *Injector { return &s.injector }

// Waits blocks until the tree is in some state. It needs no lock.
func (s *Server) Waits() *Waits { return &s.waits }

// Ports has the TCP listeners. It needs no lock.
func (s *Server) Ports() *Ports { return &s.ports }

// Inspect answers questions. It needs no lock.
func (s *Server) Inspect() Inspector { return Inspector{s} }

// SetHooks is for a scheduler, before the first connection.
func (s *Server) SetHooks(hooks Hooks) { s.hooks = hooks }

// Scripted precedes a fault that a user asks for, by some method.
func (s *Server) Scripted(method string) {
	if s.hooks.Scripted != nil {
		s.hooks.Scripted(method)
	}
}

// Tap takes the lock, and has see called with each later exchange. That runs under the lock, and must keep no pointer.
func (s *Server) Tap(see func(Exchange)) {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.journal.taps = append(s.journal.taps, see)
}

// Closed reports whether Close was called.
func (s *Server) Closed() bool { return s.closed }

// AddResident has r follow the server's Close and Restart, until RemoveResident.
func (s *Server) AddResident(r Resident) { s.residents[r] = struct{}{} }

// Residents yields them in no order.
func (s *Server) Residents() iter.Seq[Resident] { return maps.Keys(s.residents) }

// RemoveResident undoes AddResident.
func (s *Server) RemoveResident(r Resident) { delete(s.residents, r) }

func (s *Server) endPauses(session int64) {
	for r := range s.residents {
		r.EndPause(session)
	}
}

// Close returns once s has no goroutine left.
func (s *Server) Close() {
	s.loop.Lock()
	s.closed = true
	s.loop.Stop()
	s.ports.close(allMembers)
	s.ports.release()
	for r := range s.residents {
		r.ShutDown()
	}
	for _, c := range s.conns.of(AllSessions) {
		c.Abort()
	}
	s.loop.Unlock()
	s.ports.sockets.Wait()
}

// settled follows every change.
func (s *Server) settled() {
	s.waits.wake()
	due := s.cluster.Due()
	if s.closed {
		due = loop.Never
	}
	s.loop.Set(&s.upkeep, due)
}

func (s *Server) advance() {
	expired, reaped := s.cluster.Advance(s.loop.Now())
	s.stalled.review()
	if s.hooks.Upkeep != nil {
		s.hooks.Upkeep(expired, reaped)
	}
	if log := s.journal.log; log != nil {
		for _, session := range expired {
			log.Info("session expired", "session", describe.Session(session))
		}
	}
}

func (s *Server) harmed(err error) {
	s.journal.noteHarm(err)
	if s.hooks.Harmed != nil {
		s.hooks.Harmed(err)
	}
}

// Restore takes over an image's tree.
func (s *Server) Restore(image core.Image) {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.cluster.Reset(image, false, s.loop.Now())
}

// SetSequence reports whether path exists.
func (s *Server) SetSequence(path string, next int32) bool {
	s.loop.Lock()
	defer s.loop.Unlock()
	return s.cluster.SetSequence(path, next, s.loop.Now())
}

// addresses are literal, so that no name is looked up, and on ports where a
// client that was given no dialer finds nothing.
var addresses = func() (all [MaxMembers]string) {
	for i := range all {
		all[i] = "127.0.0.1:" + strconv.Itoa(i+1)
	}
	return all
}()

// Address is a member's among Servers.
func Address(member int) string { return addresses[member] }

// Servers is the addresses for Dial. It needs no lock.
func (s *Server) Servers() []string { return slices.Clone(addresses[:reconnect.Round(s.Members())]) }

// Dial connects in memory.
func (s *Server) Dial(address string) (net.Conn, error) {
	s.loop.Lock()
	defer s.loop.Unlock()
	member := slices.Index(addresses[:], address)
	if member < 0 {
		member = s.NextMember()
	}
	member %= s.Members()
	if s.cfg.TLS != nil {
		return s.ports.dialTLS(member)
	}
	frames, err := s.OpenFrames(&s.local, member)
	if err != nil {
		return nil, err
	}
	return frames.Pipe(), nil
}

// OpenFrames connects a client that speaks the wire protocol in memory.
func (s *Server) OpenFrames(from *network.Host, member int) (*Frames, error) {
	if !s.accepts(member) {
		return nil, errRefused
	}
	return newFrames(s, from, member, netip.AddrPort{}), nil
}

var errRefused = network.Failure("dial", syscall.ECONNREFUSED)

func (s *Server) accepts(member int) bool { return !s.closed && s.cluster.Quorum().Running(member) }

// Open connects a client to a member, or to core.SideDoor. address may be zero.
func (s *Server) Open(client network.ClientEnd, from *network.Host, member int, address netip.AddrPort) *Conn {
	s.conns.opened++
	if !address.IsValid() {
		address = netip.AddrPortFrom(loopback, uint16(1024+s.conns.opened%60000))
	}
	c := &Conn{s: s, member: member, from: address, machine: machineOf(client, from), openedAt: s.loop.Now()}
	if err := s.quota.take(c); err != nil {
		c.surplus = true
		s.journal.refused(address, err.Error())
	}
	c.core = s.cluster.Accept(member, address.Addr(), (*corePeer)(c))
	c.Open(from, client, s.HostOf(member), c)
	c.CutQuietly(s.partitions.Of(0))
	s.conns.add(c)
	return c
}

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})
