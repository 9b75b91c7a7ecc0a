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
	m := &Membership{group: g, changes: make(chan dataChange), gone: make(chan struct{})}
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

// Members returns the members, sorted by name. One whose node may not be read has no data.
func (g *Group) Members(ctx context.Context) ([]Member, error) {
	cache := g.newCache()
	err := g.read(ctx, func(l link) error {
		return cache.refresh(l, func() ([]string, error) { return l.list(g.path) })
	})
	if err != nil {
		return nil, g.wrap("list the members of", err)
	}
	members, _ := cache.members()
	return members, nil
}

// Watch yields what Members would return, now and after each change. It follows
// the server as [Value.Watch] does.
func (g *Group) Watch(ctx context.Context) iter.Seq2[[]Member, error] {
	return follow(ctx, &g.recipe, func() reader[[]Member] {
		cache := g.newCache()
		return func(l link) ([]Member, bool, watches, error) {
			var w watch
			err := cache.refresh(l, func() (nodes []string, err error) {
				nodes, w, err = l.watchChildren(g.path)
				return nodes, err
			})
			if err != nil {
				return nil, false, watches{}, err
			}
			members, differs := cache.members()
			return members, differs, watches{w}, nil
		}
	})
}

func (g *Group) newCache() *memberCache {
	return &memberCache{recipe: &g.recipe, known: map[string]registration{}}
}
