package server

import (
	"errors"
	"slices"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/loop"
)

// Injector keeps the faults that wait for a request. Its exported methods take the lock.
type Injector struct {
	loop    *loop.Loop
	waiting []*Injection
}

// Inject applies f once, to the next request that matches.
func (in *Injector) Inject(f Fault) (*Injection, error) {
	if err := f.validate(); err != nil {
		return nil, err
	}
	return in.add(&Injection{fault: f, matches: f.matches}), nil
}

// InjectWhere is Inject with a test of the caller's own, which runs under the lock.
// It is for whoever runs a test from outside, so its fault outlasts the test's own Reset.
func (in *Injector) InjectWhere(effect Effect, skip int, matches func(*proto.Request) bool) *Injection {
	return in.add(&Injection{
		fault: Fault{Effect: effect, Skip: skip}, outlastsReset: true,
		matches: func(_ int64, req *proto.Request) bool { return matches(req) },
	})
}

// Hold stops the next request that matches f.
func (in *Injector) Hold(f Fault) (*Injection, error) {
	if f.Effect != 0 || f.Err != nil || f.Delay != 0 {
		return nil, errors.New("give only an op, a path, a session and a skip")
	}
	if err := f.validateFilter(); err != nil {
		return nil, err
	}
	f.Effect = gated
	return in.add(&Injection{fault: f, matches: f.matches}), nil
}

func (in *Injector) add(i *Injection) *Injection {
	i.in, i.toSkip, i.reached = in, i.fault.Skip, make(chan struct{})
	in.loop.Lock()
	defer in.loop.Unlock()
	in.waiting = append(in.waiting, i)
	return i
}

// Unfired returns the faults that still wait for a request.
func (in *Injector) Unfired() (faults []Fault) {
	in.loop.Lock()
	defer in.loop.Unlock()
	for _, i := range in.waiting {
		faults = append(faults, i.fault)
	}
	return faults
}

func (in *Injector) armed() bool { return len(in.waiting) > 0 }

func (in *Injector) reset() {
	in.waiting = slices.DeleteFunc(in.waiting, func(i *Injection) bool { return !i.outlastsReset })
}

func (in *Injector) remove(i *Injection) (waited bool) {
	index := slices.Index(in.waiting, i)
	if index >= 0 {
		in.waiting = slices.Delete(in.waiting, index, index+1)
	}
	return index >= 0
}

var noFault Fault

// screen spends the first fault that m matches and that has nothing left to skip.
// The others count m all the same.
func (in *Injector) screen(c *Conn, m *Message) *Fault {
	if m.screened || m.Background || m.Req.Op == proto.OpPing || m.Req.Op == proto.OpConnect {
		return &noFault
	}
	var hit *Injection
	for _, i := range in.waiting {
		switch {
		case !i.matches(c.session, &m.Req):
		case i.toSkip > 0:
			i.toSkip--
		case hit == nil:
			hit = i
		}
	}
	if hit == nil {
		return &noFault
	}
	in.remove(hit)
	m.screened = true
	hit.fire(c, m)
	return &hit.fault
}

// Injection is the handle of one injected fault. Its exported methods take the lock.
type Injection struct {
	in            *Injector
	fault         Fault
	matches       func(session int64, req *proto.Request) bool
	outlastsReset bool

	toSkip   int
	reached  chan struct{}
	hit      *Hit  // nil until it fires
	held     *Conn // of a hold that has fired, until its release
	released bool
}

// Hit is the request on which a fault fired.
type Hit struct {
	Session int64
	Request string
}

// fire holds c if m is to wait.
func (i *Injection) fire(c *Conn, m *Message) {
	i.hit = &Hit{c.session, describe.Request(&m.Req)}
	switch l := i.in.loop; {
	case i.fault.Effect == Delay:
		c.Hold(true)
		l.Set(&loop.Timer{Fire: func() { c.Hold(false) }}, l.Now()+min(i.fault.Delay, loop.Never-l.Now()))
	case i.fault.Effect == gated && !i.released:
		i.held = c
		c.Hold(true)
	}
	close(i.reached)
}

// Reached is closed once the fault has fired. It needs no lock.
func (i *Injection) Reached() <-chan struct{} { return i.reached }

// Hit is nil until the fault has fired.
func (i *Injection) Hit() *Hit {
	i.in.loop.Lock()
	defer i.in.loop.Unlock()
	return i.hit
}

// Cancel withdraws the fault, and reports whether it was still waiting.
func (i *Injection) Cancel() bool {
	i.in.loop.Lock()
	defer i.in.loop.Unlock()
	return i.in.remove(i)
}

// Release lets a held request through, now or when it comes.
func (i *Injection) Release() {
	i.in.loop.Lock()
	defer i.in.loop.Unlock()
	if i.held != nil {
		i.held.Hold(false)
	}
	i.held, i.released = nil, true
}
