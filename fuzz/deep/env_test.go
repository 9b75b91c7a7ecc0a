package deep

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/sim"
)

const (
	ms  = time.Millisecond
	sec = time.Second
)

// env is one run of one program.
type env struct {
	*sim.World
	variant
}

type variant struct {
	flawed bool
	quiet  bool // leave out the traffic that has no part in the bug
}

func (e *env) mkdir(paths ...string) {
	for _, path := range paths {
		e.seed(path, "")
	}
}

func (e *env) seed(path, data string) {
	if _, err := e.Admin().Create(path, []byte(data), 0, acl); err != nil {
		panic(err)
	}
}

// peek reads a node for a check.
func (e *env) peek(path string) (data string, ok bool) {
	bytes, _, err := e.Admin().Get(path)
	return string(bytes), err == nil
}

// bystanders adds processes that report their load, as the rest of a cluster does.
func (e *env) bystanders(count, rounds int, period time.Duration) {
	for i := 0; i < count && !e.quiet; i++ {
		path := fmt.Sprint("/load", i)
		e.mkdir(path)
		e.Go(path[1:], func(p *sim.Process) error {
			for range rounds {
				p.Sleep(period + time.Duration(i+1)*13*ms)
				_, _, _ = p.Client().Get(path)
				_, _ = p.Client().Set(path, []byte("ok"), -1)
			}
			return nil
		})
	}
}

func alive(p *sim.Process) bool { return p.Context().Err() == nil }
