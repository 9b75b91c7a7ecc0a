package server

import (
	"errors"
	"slices"

	"github.com/zksim/zksim/internal/loop"
	"github.com/zksim/zksim/internal/proto"
)

// Injector keeps the faults that wait for a request.
type Injector struct {
	loop    *loop.Loop
	waiting []*injection
}

type injection struct {
	Fault
	gate *Gate
}

// Inject applies f once, to the next request that matches.
func (in *Injector) Inject(f Fault) error {
	if err := f.validate(); err != nil {
		return err
	}
	in.add(&injection{Fault: f})
	return nil
}

// Hold stops the next request that matches f.
func (in *Injector) Hold(f Fault) (*Gate, error) {
	if f.Effect != 0 || f.Err != nil || f.Delay != 0 {
		return nil, errors.New("give only Op, Path and Session")
	}
	f.Effect = gated
	gate := &Gate{loop: in.loop, reached: make(chan struct{})}
	in.add(&injection{f, gate})
	return gate, nil
}

func (in *Injector) add(i *injection) {
	in.loop.Lock()
	defer in.loop.Unlock()
	in.waiting = append(in.waiting, i)
}

// Unfired returns the faults that no request has matched. It takes the lock.
func (in *Injector) Unfired() (faults []Fault) {
	in.loop.Lock()
	defer in.loop.Unlock()
	for _, i := range in.waiting {
		faults = append(faults, i.Fault)
	}
	return faults
}

func (in *Injector) armed() bool { return len(in.waiting) > 0 }

var noFault Fault

// screen spends the first fault that m matches. It holds c if m is to wait.
func (in *Injector) screen(c *Conn, m *Message) *Fault {
	if m.screened || m.Background || m.Req.Op == proto.OpPing || m.Req.Op == proto.OpConnect {
		return &noFault
	}
	index := slices.IndexFunc(in.waiting, func(i *injection) bool { return i.matches(c.session, &m.Req) })
	if index < 0 {
		return &noFault
	}
	hit := in.waiting[index]
	in.waiting = slices.Delete(in.waiting, index, index+1)
	m.screened = true
	switch now := in.loop.Now(); hit.Effect {
	case Delay:
		c.Hold(true)
		in.loop.Set(&loop.Timer{Fire: func() { c.Hold(false) }}, now+min(hit.Delay, loop.Never-now))
	case gated:
		hit.gate.conn = c
		c.Hold(!hit.gate.released)
		close(hit.gate.reached)
	}
	return &hit.Fault
}

// Gate keeps one request from the server until it is released.
type Gate struct {
	loop     *loop.Loop
	reached  chan struct{}
	conn     *Conn
	released bool
}

// Reached is closed once a request has come to the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release lets the request through, now or when it comes.
func (g *Gate) Release() {
	g.loop.Lock()
	defer g.loop.Unlock()
	if !g.released && g.conn != nil {
		g.conn.Hold(false)
	}
	g.released = true
}
