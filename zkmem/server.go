// Package zkmem is an in-process ZooKeeper for tests.
//
// One [Server] has three doors. [Server.Connect] returns a fake client that
// passes plain Go values; [Server.Dial] takes a stock client in memory; and
// [Server.Addr] takes any client, in any language, over TCP. Faults
// ([Server.Partition], [Server.Inject] and others) act on all three alike.
//
// The server runs on Go's clock. Inside testing/synctest that clock is virtual,
// so a session expires in microseconds. A server made in a bubble must be used
// only there, and not over TCP.
package zkmem

import (
	"log/slog"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/core"
)

// Server is a ZooKeeper server, or an ensemble. It is safe for concurrent use.
type Server struct {
	start time.Time
	log   *slog.Logger // nil for none

	// mu guards all below, and every link, client and host of the server.
	mu      sync.Mutex
	now     time.Duration // since start, as of taking mu
	cluster *core.Cluster
	closed  bool

	alarms   alarms
	upkeep   alarm // for the cluster's expiries and sweeps
	steering *Steering

	links      map[int64][]*link // by the session they have or ask for
	ready      []*link           // those that may have something to deliver
	fakes      map[*fake]struct{}
	opened     int // connections so far
	deliveries int // messages that clients have taken
	rotated    int // clients so far that left the choice of member to us

	cut        map[int64]bool // partitioned sessions; zero stands for new ones
	injections []*injection
	waiters    []*waiter
	recording  bool
	calls      []Call
	traffic    []traffic // by member

	listeners []*listener
	sockets   sync.WaitGroup // every goroutine that serves TCP
}

// New returns a running server. It opens no socket and starts no goroutine.
func New(opts ...Option) *Server {
	cfg := config{Config: core.Config{Start: time.Now(), Tick: 2 * time.Second, Members: 1}}
	for _, opt := range opts {
		opt(&cfg)
	}
	s := &Server{
		start: cfg.Start, log: cfg.log, cluster: core.New(cfg.Config), recording: cfg.record,
		links: make(map[int64][]*link), fakes: make(map[*fake]struct{}), traffic: make([]traffic, cfg.Members),
	}
	s.upkeep.ring = s.advance
	if cfg.snapshot != nil {
		s.Restore(cfg.snapshot)
	}
	return s
}

// TB is the part of *testing.T and *testing.B that [Start] needs.
type TB interface {
	Helper()
	Cleanup(func())
	Errorf(format string, args ...any)
}

// Start is [New] for a test. When the test ends the server is closed, and the
// test fails if a fault that it injected never fired.
func Start(t TB, opts ...Option) *Server {
	s := New(opts...)
	t.Cleanup(func() {
		t.Helper()
		s.Close()
		s.lock()
		defer s.unlock()
		for _, unfired := range s.injections {
			t.Errorf("zkmem: no request matched %s", unfired)
		}
	})
	return s
}

// Close closes every connection and every fake that s made, wakes every
// blocked call, and returns once s has no goroutine left.
func (s *Server) Close() {
	s.lock()
	s.closed = true
	for _, ln := range s.listeners {
		ln.close()
	}
	for f := range s.fakes {
		f.shutDown()
	}
	for _, l := range s.linksOf(AllSessions) {
		l.abort()
	}
	s.unlock()
	s.sockets.Wait()
}

// lock first rings what is overdue, so that no caller sees a state which the
// clock has already ended, however late the timer's goroutine runs.
func (s *Server) lock() {
	s.mu.Lock()
	s.now = time.Since(s.start)
	for s.steering == nil && s.alarms.ringNext(s.now) {
		s.settle()
	}
}

func (s *Server) unlock() {
	s.settle()
	s.mu.Unlock()
}

// settle carries out all that follows from what was done under the lock.
func (s *Server) settle() {
	for i := 0; i < len(s.ready); i++ {
		s.ready[i].flow()
		s.ready[i] = nil
	}
	s.ready = s.ready[:0]
	s.wakeWaiters()

	due := s.cluster.Due()
	if s.closed {
		due = core.Never
	}
	s.alarms.set(&s.upkeep, due)
	if s.steering != nil {
		s.steering.noteAlarms()
	} else {
		s.keepTimer()
	}
}

func (s *Server) advance() {
	expired, reaped := s.cluster.Advance(s.now)
	if s.steering != nil {
		s.steering.noteUpkeep(expired, reaped)
	}
	if s.log != nil {
		for _, session := range expired {
			s.log.Info("session expired", "session", sessionText(session))
		}
	}
}
