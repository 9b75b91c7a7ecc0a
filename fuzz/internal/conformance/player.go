package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// player plays one case.
type player struct {
	*Target
	view   *script.View
	actors []*actor
}

type actor struct {
	zkclient.Client
	name    string
	watches []<-chan zk.Event // yet to fire
	behind  bool              // its member may not have applied another actor's write
}

var reads = []string{"get", "exists", "children", "getACL", "sync"}

func (p *player) play(ctx context.Context, step script.Step) (answer []string, err error) {
	a, err := p.actor(ctx, step.Actor)
	if err != nil {
		return nil, err
	}
	if err := a.catchUp(ctx); err != nil {
		return nil, err
	}
	switch step.Verb {
	case "close":
		a.Close()
		p.actors = slices.DeleteFunc(p.actors, func(other *actor) bool { return other == a })
		answer, err = p.awaitEvents(ctx, a)
	case "expire":
		answer, err = p.expire(ctx, a)
	case "disconnect":
		err = p.reconnect(ctx, a, func() { p.faults.Disconnect(a.SessionID()) })
	case "failAuth":
		err = p.reconnect(ctx, a, func() { answer = []string{outcome(a.AddAuth(step.Path, step.Data))} })
	default:
		answer, err = p.call(a.WithContext(ctx), a, step.Op)
	}
	if err != nil {
		return nil, err
	}
	for _, other := range p.actors {
		other.behind = other.behind || other != a && !slices.Contains(reads, step.Verb)
		// Events precede any later reply, so after one none is still on its way.
		if len(other.watches) > 0 {
			if err := other.catchUp(ctx); err != nil {
				return nil, err
			}
		}
		answer = append(answer, p.events(other)...)
	}
	return answer, nil
}

func (p *player) actor(ctx context.Context, name string) (*actor, error) {
	if i := slices.IndexFunc(p.actors, func(a *actor) bool { return a.name == name }); i >= 0 {
		return p.actors[i], nil
	}
	c, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	a := &actor{Client: c, name: name, behind: true}
	p.actors = append(p.actors, a)
	p.view.NameSession(c.SessionID(), name)
	return a, nil
}

func (a *actor) catchUp(ctx context.Context) (err error) {
	if a.behind {
		_, err = a.WithContext(ctx).Sync("/")
	}
	a.behind = false
	return err
}

// events takes those that have come, in the order in which their watches were set.
func (p *player) events(a *actor) (heard []string) {
	a.watches = slices.DeleteFunc(a.watches, func(watch <-chan zk.Event) bool {
		select {
		case event := <-watch:
			heard = append(heard, p.event(a, event))
			return true
		default:
			return false
		}
	})
	return heard
}

func (p *player) awaitEvents(ctx context.Context, a *actor) (heard []string, err error) {
	for _, watch := range a.watches {
		select {
		case event := <-watch:
			heard = append(heard, p.event(a, event))
		case <-ctx.Done():
			return nil, fmt.Errorf("a watch outlived its session: %w", ctx.Err())
		}
	}
	a.watches = nil
	return heard, nil
}

func (p *player) event(a *actor, event zk.Event) string {
	text := fmt.Sprintf("%s (%v)", p.view.Event(a.name, event.Type, event.Path), event.State)
	if event.Err != nil {
		text += " " + outcome(event.Err)
	}
	return text
}

func (p *player) expire(ctx context.Context, a *actor) ([]string, error) {
	old := a.SessionID()
	p.faults.Expire(old)
	for a.SessionID() == old || a.SessionID() == 0 {
		if err := a.awaitReconnect(ctx); err != nil {
			return nil, err
		}
	}
	p.view.NameSession(a.SessionID(), a.name)
	return p.awaitEvents(ctx, a)
}

// reconnect returns once the connection that disconnect breaks is back with its
// watches. The client sends those when it likes, so one more marks the moment.
func (p *player) reconnect(ctx context.Context, a *actor, disconnect func()) error {
	marker, changed := p.root+"/marker", a.Status().Changed
	_, _, marked, err := a.WithContext(ctx).ExistsW(marker)
	if err != nil {
		return err
	}
	disconnect()
	select {
	case <-changed:
	case <-ctx.Done():
	}
	if err := a.awaitReconnect(ctx); err != nil {
		return err
	}
	c := a.WithContext(ctx)
	if _, err := c.Create(marker, nil, 0, zk.WorldACL(zk.PermAll)); err != nil {
		return err
	}
	select {
	case <-marked:
		return c.Delete(marker, -1)
	case <-ctx.Done():
		return errors.New("a watch was lost in a reconnect")
	}
}

// awaitReconnect waits until a call gets through.
func (a *actor) awaitReconnect(ctx context.Context) error {
	for {
		if _, err := a.WithContext(ctx).Sync("/"); !zkclient.LinkFailed(err) {
			return err
		}
	}
}
