package deep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Dubbo issues 6810 and 7665. A consumer that reconnects adds a task to
// subscribe again, unless there is one. A task that has used up its tries in a
// second outage stays in the table, and keeps out all later ones. The twin replaces it.
func dubboSubscribe(e *env) {
	e.mkdir("/providers")
	e.bystanders(2, 10, 4*sec)
	providers := incarnations{dir: "/providers"} // Each deployment has a new address.
	for i := range 2 {
		deployments := 0
		e.Service(fmt.Sprint("provider", i), func(p *sim.Process) error {
			for {
				address, gone := providers.register(p)
				if deployments == 2 {
					await(p, gone)
					continue
				}
				select {
				case <-gone:
				case <-time.After(20*sec + time.Duration(i)*7*sec):
					deployments++
					_ = remove(p.Client(), "/providers/"+address)
				}
			}
		})
	}
	var known []string
	e.Service("consumer", func(p *sim.Process) error {
		const tries, pause = 3, 5 * sec
		reconnected := make(chan struct{}, 1)
		events := p.Client().SessionEvents(p.Context())
		p.Go("listener", func() error {
			for event := range events {
				if event.State == zk.StateHasSession && len(reconnected) == 0 {
					reconnected <- struct{}{}
				}
			}
			return nil
		})
		var changed <-chan zk.Event
		subscribe := func() bool {
			names, _, watch, err := p.Client().ChildrenW("/providers")
			if err == nil {
				known, changed = slices.Sorted(slices.Values(names)), watch
			}
			return err == nil
		}
		var task *dubboTask
		var due <-chan time.Time
		for subscribe(); alive(p); {
			select {
			case event := <-changed:
				changed = nil
				if event.Type != zk.EventNotWatching {
					subscribe()
				}
			case <-reconnected:
				if task == nil || !e.flawed {
					task, due = &dubboTask{triesLeft: tries}, time.After(pause)
				}
			case <-due:
				task.triesLeft--
				if subscribe() {
					task = nil
				} else if task.triesLeft > 0 {
					due = time.After(pause)
				}
			case <-p.Context().Done():
			}
		}
		return nil
	})
	e.Eventually(func() error {
		if live, _ := list(e.Admin(), "/providers"); !slices.Equal(known, live) {
			return errors.New("the consumer has stale providers")
		}
		return nil
	})
}

type dubboTask struct{ triesLeft int }
