package recipes

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

const memberMarker = "-member-"

// Group is a set of live processes, each with a name and some data. A member is
// listed from Join until Leave, except between the expiry of its session and its
// return. One that has died is listed until its session expires.
//
// A name is no lock. If two join under one name, as after a restart, the later
// is listed, and the name stays for as long as either does.
type Group struct{ recipe }

// Member is an entry in a [Group].
type Member struct {
	Name string
	Data []byte
}

// NewGroup returns the group at path.
func NewGroup(c zkclient.Client, path string, opts ...Option) *Group {
	return &Group{newRecipe(c, path, opts)}
}

// Membership keeps a process in a [Group].
type Membership struct {
	group *Group
	ctx   context.Context
	end   context.CancelCauseFunc
	gone  chan struct{}
	err   error // from removing the last node; set before gone is closed
}

// Join returns once the caller is listed. ctx bounds only that. The member joins
// again by itself whenever its session expires or its node is deleted.
func (g *Group) Join(ctx context.Context, name string, data []byte) (*Membership, error) {
	if err := cmp.Or(g.invalid, checkMemberName(name), checkData(data)); err != nil {
		return nil, g.wrap("join", err)
	}
	member := Member{name, bytes.Clone(data)}
	hold, err := g.ticketFor(member).acquire(ctx, noWait)
	if err != nil {
		return nil, g.wrap("join", err)
	}
	m := &Membership{group: g, gone: make(chan struct{})}
	m.ctx, m.end = context.WithCancelCause(context.Background())
	go m.maintain(hold, member)
	return m, nil
}

func checkMemberName(name string) error {
	if name == "" || strings.Contains(name, "/") {
		return fmt.Errorf("%w: the member's name %.200q is empty or has a slash", zk.ErrInvalidPath, name)
	}
	if err := checkPath("/-" + name); err != nil {
		return fmt.Errorf("the member's name %.200q: %w", name, err)
	}
	return nil
}

func (g *Group) ticketFor(member Member) *ticket {
	return &ticket{recipe: &g.recipe, marker: memberMarker + member.Name + "-", data: member.Data}
}

func noWait(*ticket, link, []string) error { return nil }

// maintain replaces the member's node whenever it is in doubt. The new one comes
// first, so that the member is listed throughout if the old one still exists.
func (m *Membership) maintain(hold *Hold, member Member) {
	defer close(m.gone)
	for hold != nil {
		select {
		case <-hold.ctx.Done():
		case <-m.ctx.Done():
		}
		hold.cancel()
		t := m.group.ticketFor(member)
		next, err := t.awaitHold(m.ctx, noWait)
		if err != nil {
			m.end(err)
			t.withdraw(context.Background())
		}
		m.err = m.group.retry(context.Background(), func(l link) error { return l.remove(hold.nodes[0]) })
		hold = next
	}
}

// Context ends when the member no longer joins again. context.Cause gives
// [ErrReleased] after Leave, zk.ErrClosing, or the server's refusal.
func (m *Membership) Context() context.Context { return m.ctx }

// Leave takes the member out of the group. If ctx ends first, that goes on in the background.
func (m *Membership) Leave(ctx context.Context) error {
	m.end(ErrReleased)
	select {
	case <-m.gone:
		return m.group.wrap("leave", m.err)
	case <-ctx.Done():
		return m.group.wrap("leave", ctx.Err())
	}
}

// Members returns the members, sorted by name.
func (g *Group) Members(ctx context.Context) (members []Member, err error) {
	err = g.read(ctx, func(l link) error {
		nodes, err := l.list(g.path)
		if err == nil {
			members, _, err = new(memberCache).update(l, g.path, nodes)
		}
		return err
	})
	return members, g.wrap("list the members of", err)
}

// Watch yields what Members would return, now and after each change. It follows
// the server as [Value.Watch] does.
func (g *Group) Watch(ctx context.Context) iter.Seq2[[]Member, error] {
	return follow(ctx, &g.recipe, func() reader[[]Member] {
		var r memberCache
		return func(l link) ([]Member, bool, watch, error) {
			nodes, w, err := l.watchChildren(g.path)
			if err != nil {
				return nil, false, w, err
			}
			members, differs, err := r.update(l, g.path, nodes)
			return members, differs, w, err
		}
	})
}
