package zkmem

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Effect is what an injected fault does to a request.
type Effect = server.Effect

const (
	// LoseRequest breaks the connection before the request is applied.
	LoseRequest Effect = server.LoseRequest
	// LoseReply applies the request, then breaks the connection.
	LoseReply Effect = server.LoseReply
	// ReturnError answers with Fault.Err, and does not apply the request.
	ReturnError Effect = server.ReturnError
	// Delay keeps the request, and all behind it, waiting for Fault.Delay.
	Delay Effect = server.Delay
	// ExpireSession ends the session just before the request would be applied.
	ExpireSession Effect = server.ExpireSession
)

// Errors for [Fault.Err] that go-zookeeper has no value for. Package zkclient has these and the rest.
var (
	ErrThrottled          = zkclient.ErrThrottled
	ErrQuotaExceeded      = zkclient.ErrQuotaExceeded
	ErrAuthRequired       = zkclient.ErrAuthRequired // The connection is closed after it.
	ErrNewConfigNoQuorum  = zkclient.ErrNewConfigNoQuorum
	ErrReconfigInProgress = zkclient.ErrReconfigInProgress
)

// Fault says which request to hit and how. A zero Op, Path or Session matches
// any. Operations inside a multi match; handshakes and heartbeats do not, nor
// setWatches unless Op names it.
type Fault struct {
	Op      Op
	Path    string // a prefix
	Session int64
	Effect  Effect
	Err     error         // for ReturnError: one that a server can send, such as zk.ErrNoAuth
	Delay   time.Duration // for Delay
	Skip    int           // how many matching requests to let pass first
}

func (f Fault) String() string { return server.Fault(f).String() }

// Inject applies f once, to the next request that matches. The session survives
// a broken connection. Inject panics if f makes no sense, or could match nothing.
func (s *Server) Inject(f Fault) *Injection {
	injection, err := s.faulty("Inject").Injector().Inject(server.Fault(f))
	if err != nil {
		panic(fmt.Sprintf("zkmem: Inject(%v): %v", f, err))
	}
	return (*Injection)(injection)
}

// Injection is a fault that waits for its request, or has hit it.
type Injection server.Injection

// Fired reports whether the fault has hit a request.
func (i *Injection) Fired() bool { return (*server.Injection)(i).Hit() != nil }

// Reached is closed once the fault has hit a request.
func (i *Injection) Reached() <-chan struct{} { return (*server.Injection)(i).Reached() }

// Cancel withdraws the fault, and reports whether it was still waiting. It then fails no test that used [Start].
func (i *Injection) Cancel() bool { return (*server.Injection)(i).Cancel() }

// Gate keeps one request from the server until the test lets it through.
type Gate server.Injection

// Hold stops the next request that matches f, whose Effect must be zero, just
// before the server would take it. All behind it waits too, heartbeats included.
func (s *Server) Hold(f Fault) *Gate {
	gate, err := s.faulty("Hold").Injector().Hold(server.Fault(f))
	if err != nil {
		panic(fmt.Sprintf("zkmem: Hold(%v): %v", f, err))
	}
	return (*Gate)(gate)
}

// Reached is closed once a request has come to the gate.
func (g *Gate) Reached() <-chan struct{} { return (*server.Injection)(g).Reached() }

// Release lets the request through, now or when it comes.
func (g *Gate) Release() { (*server.Injection)(g).Release() }
