package deep

import (
	"fmt"

	"github.com/zksim/zksim/sim"
)

// After Helix issue 3063. For each new session a participant resets its message
// handlers and registers again. If that session ends too, it registers under the
// next, whose own event then finds a live instance and gives up with the handlers
// reset. The twin drops the event of a session under which it has registered.
func helixSession(e *env) {
	e.mkdir("/live", "/messages", "/config")
	e.bystanders(3, 10, 2500*ms)
	for i := range 2 {
		me := fmt.Sprint("participant", i)
		inbox := "/messages/" + me
		e.mkdir(inbox)
		e.Service(me, func(p *sim.Process) error {
			c := p.Client()
			handled, _ := ownEphemeral(p, "/live/"+me)
			for {
				messages, changed, err := listW(c, inbox)
				if err != nil {
					return err
				}
				if session := c.SessionID(); session != handled {
					_, _, _ = get(c, "/config")
					if _, stat, err := get(c, "/live/"+me); err == nil && stat.EphemeralOwner == c.SessionID() {
						return nil
					}
					handled, _ = ownEphemeral(p, "/live/"+me)
					if e.flawed {
						handled = session
					}
					continue
				}
				for _, message := range messages {
					_ = remove(c, inbox+"/"+message)
				}
				await(p, changed)
			}
		})
	}
	e.Go("controller", func(p *sim.Process) error {
		c := p.Client()
		for round := range 8 {
			p.Sleep(3100 * ms)
			message := fmt.Sprint("/messages/participant", round%2, "/transition", round)
			_ = create(c, message, "", 0)
			for {
				_, _, done, err := getW(c, message)
				if err != nil {
					break
				}
				await(p, done)
			}
		}
		return nil
	})
}
