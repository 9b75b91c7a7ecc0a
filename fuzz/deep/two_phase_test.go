package deep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// Two-phase commit with presumed abort. Recovery moves a logged decision to
// /recovering in two steps; a second crash between them loses it, and the
// rest of the participants abort. The twin moves it in one multi.
func twoPhase(e *env) {
	parts := []string{"/a", "/b"}
	e.mkdir("/log", "/recovering", "/a", "/b")
	e.bystanders(3, 4, sec)
	next := 0
	e.Service("coordinator", func(p *sim.Process) error {
		c := p.Client()
		fence, err := fenceEarlierWrites(c, "/log") // No decision may be logged once recovery has presumed an abort.
		if err != nil {
			return err
		}
		finish := func(tx, outcome string) {
			for _, part := range parts {
				_ = set(c, part+"/"+tx, outcome, 0) // Only a prepared one has version 0.
			}
		}
		logged, _ := list(c, "/log")
		for _, tx := range logged {
			if e.flawed {
				_ = remove(c, "/log/"+tx)
				_ = create(c, "/recovering/"+tx, "", 0)
			} else {
				_ = multi(c, opDelete("/log/"+tx), opCreate("/recovering/"+tx, "", 0))
			}
		}
		decided, _ := list(c, "/recovering")
		begun, _ := list(c, "/a")
		for _, tx := range begun {
			if slices.Contains(decided, tx) {
				finish(tx, "committed")
				_ = remove(c, "/recovering/"+tx)
			} else {
				finish(tx, "aborted")
			}
		}
		for next < 4 {
			p.Sleep(sec)
			tx := fmt.Sprint("tx", next)
			next++
			for _, part := range parts {
				_ = create(c, part+"/"+tx, "prepared", 0)
			}
			if err := except(multi(c, fence, opCreate("/log/"+tx, "", 0)), zk.ErrNodeExists); err != nil {
				return err
			}
			finish(tx, "committed")
			_ = remove(c, "/log/"+tx)
		}
		return nil
	})
	e.Finally(func() error {
		for i := range next {
			a, _ := e.peek(fmt.Sprint("/a/tx", i))
			if b, _ := e.peek(fmt.Sprint("/b/tx", i)); (a == "committed") != (b == "committed") {
				return errors.New("one participant committed and the other did not")
			}
		}
		return nil
	})
}
