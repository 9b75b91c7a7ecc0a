package recipes

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	ownersName = "owners"
	planPrefix = "plan-"
)

// Shards spreads named shards over a changing group of members. Each shard is a
// [Mutex], so it never has two owners, with that guarantee's end.
//
// Once the group is still, members' numbers of shards differ by at most one. A
// member that leaves or dies gives up only its own shards, and one that joins takes
// only its share. A dead member keeps its shards until its session expires.
//
// Members may give different lists of shards, as in a rolling change. Each shard then goes
// to a member that lists it, and nobody has much more than its share of those that they have in common.
type Shards struct {
	recipe
	names []string // sorted
	opts  []Option
	group *Group // of the members with this list; its node holds their plan
}

// NewShards returns the shards of the given names at path. A name is one part of a path.
func NewShards(c zkclient.Client, path string, names []string, opts ...Option) *Shards {
	s := &Shards{recipe: newRecipe(c, path, opts), names: slices.Sorted(slices.Values(names)), opts: slices.Clone(opts)}
	s.invalid = cmp.Or(s.invalid, s.checkNames())
	list := sha256.Sum256([]byte(strings.Join(s.names, "/")))
	s.group = NewGroup(c, s.child(fmt.Sprintf("%s%x", planPrefix, list[:8])), opts...)
	s.invalid = cmp.Or(s.invalid, s.group.invalid)
	return s
}

func (s *Shards) checkNames() error {
	if len(s.names) == 0 {
		return errors.New("there must be at least one shard")
	}
	for i, name := range s.names {
		if i > 0 && name == s.names[i-1] {
			return fmt.Errorf("the shard %.200q is named twice", name)
		}
		if strings.Contains(name, "/") {
			return fmt.Errorf("%w: the shard's name %.200q has a slash", zk.ErrInvalidPath, name)
		}
		if err := checkPath(s.lockPath(name)); err != nil {
			return fmt.Errorf("the shard's name %.200q: %w", name, err)
		}
	}
	return checkSize("a list of shards", len(plan{"": s.names}.encode()), MaxDataSize/2) // The rest is for members' names.
}

func (s *Shards) lockPath(shard string) string { return s.child(ownersName) + "/" + shard }

// Run makes the caller a member, and runs own in a goroutine for each shard that it
// gets. own's context ends when the shard is to move, when its hold is lost, or with
// ctx. own should then return: the next owner waits for that. If it returns nil
// earlier, the caller keeps the shard.
//
// Run returns when ctx ends, or when own fails while its context is live. By then
// every own has returned, and the caller has left.
//
// Give each process a name of its own. One that restarts under the same name before
// its old session has expired gets the same shards back, and no others move.
//
// Run fails at once with [ErrTooLarge] if its client's session could not hold every shard.
func (s *Shards) Run(ctx context.Context, member string, own func(ctx context.Context, shard string, hold *Hold) error) error {
	if err := cmp.Or(s.invalid, checkMemberName(member)); err != nil {
		return s.wrap("share out", err)
	}
	giveUpRoom, err := s.keepRoomForAll()
	if err == nil {
		defer giveUpRoom()
		err = s.retry(ctx, s.makeNodes)
	}
	if err != nil {
		return s.wrap("share out", err)
	}
	membership, err := s.group.Join(ctx, member, s.contenderData())
	if err != nil {
		return err
	}
	running, fail := context.WithCancelCause(ctx)
	m := shardOwner{shards: s, name: member, own: own, fail: fail, stops: map[string]context.CancelFunc{}}
	defer m.owning.Wait()
	defer func() {
		fail(nil)
		leaving, stop := withGrace(running, releaseGrace)
		defer stop()
		_ = membership.Leave(leaving) // It goes on in the background, or ends with the session.
	}()
	defer context.AfterFunc(membership.ctx, func() { fail(context.Cause(membership.ctx)) })()

	for assigned, err := range s.watchShare(running, member) {
		if err != nil {
			fail(err)
			break
		}
		m.follow(running, assigned)
	}
	return cmp.Or(ctx.Err(), context.Cause(running))
}

// keepRoomForAll is for the day on which the caller is the only member.
func (s *Shards) keepRoomForAll() (giveUp func(), err error) {
	const (
		limit    = maxSessionSize * 9 / 10 // The rest is for the client's other recipes.
		idLength = 32
		lockName = len("/") + len(idPrefix) + idLength + len(exclusiveMarker) + sequenceDigits
	)
	ledger, size := &s.memo().Ephemerals, 0
	for _, name := range s.names {
		size += ledger.SizeOf(s.lockPath(name)) + lockName
	}
	if !ledger.Promise(size, limit) {
		return nil, fmt.Errorf("%w: to own all %d shards a session needs %d bytes of ephemeral paths, and the Shards on one client may have %d; "+
			"split them over several paths, each with a client of its own", ErrTooLarge, len(s.names), size, limit)
	}
	return func() { ledger.Unpromise(size) }, nil
}

// makeNodes makes the plan's node and the locks', which would otherwise be containers.
func (s *Shards) makeNodes(l link) error {
	dir := s.child(ownersName)
	for _, node := range []string{s.group.path, dir} {
		if err := s.makeIfMissing(l, node); err != nil {
			return err
		}
	}
	made, err := l.list(dir)
	if err != nil {
		return err
	}
	slices.Sort(made)
	missing := slices.DeleteFunc(slices.Clone(s.names), func(name string) bool {
		_, found := slices.BinarySearch(made, name)
		return found
	})
	acl, err := s.acl.current(l, dir)
	if err != nil {
		return err
	}
	return pipeline(s.client, len(missing), func(i int) error {
		_, err := l.Create(s.lockPath(missing[i]), nil, zk.FlagPersistent, acl)
		return ignore(err, zk.ErrNodeExists)
	})
}

// watchShare yields the member's shards, and keeps the plan in step with the group.
func (s *Shards) watchShare(ctx context.Context, member string) iter.Seq2[[]string, error] {
	return follow(ctx, &s.group.recipe, func() reader[[]string] {
		who := planned{path.Base(s.group.path), member}
		others := &otherLists{recipe: &s.recipe, own: who.list}
		return func(l link) ([]string, bool, watches, error) {
			own, w, err := s.settlePlan(l)
			if err != nil {
				return nil, false, w, err
			}
			plans, changed, err := others.read(l)
			if err != nil {
				return nil, false, w, err
			}
			plans[who.list], w[2] = own, changed
			return shareAmongLists(plans, who), true, w, nil
		}
	})
}

// settlePlan returns a plan that fits the group, and writes one if need be. It reads
// the members after the plan, so that it never undoes the work of one who knew more.
func (s *Shards) settlePlan(l link) (_ plan, w watches, err error) {
	for {
		if w[0], err = l.watchPath(s.group.path); err != nil || w[0].stat == nil {
			return nil, w, err
		}
		var nodes []string
		if nodes, w[1], err = l.watchChildren(s.group.path); err != nil {
			return nil, w, err
		}
		stored := decodePlan(w[0].data)
		wanted := stored.rebalance(s.names, memberNames(nodes))
		if maps.EqualFunc(stored, wanted, slices.Equal) {
			return wanted, w, nil
		}
		if w[0].fired() {
			continue
		}
		data := wanted.encode()
		if err := checkSize("a plan", len(data), MaxDataSize); err != nil {
			return nil, w, err
		}
		if _, err := l.Set(s.group.path, data, w[0].stat.Version); ignore(ignore(err, zk.ErrBadVersion), zk.ErrNoNode) != nil {
			return nil, w, err
		}
	}
}

// Owners returns the member that holds each shard, and leaves out a shard that has
// none. As with [Election.Leader], that member may not have heard yet, or may have died.
func (s *Shards) Owners(ctx context.Context) (map[string]string, error) {
	holders := make([]*Contender, len(s.names))
	err := s.read(ctx, func(l link) error {
		return pipeline(s.client, len(s.names), func(i int) error {
			holders[i] = nil
			names, err := l.list(s.lockPath(s.names[i]))
			if line := sortedContenders(names); len(line) > 0 {
				holders[i], err = readContender(l, s.lockPath(s.names[i])+"/"+line[0].name)
			}
			return err
		})
	})
	if err != nil {
		return nil, s.wrap("read the owners of", err)
	}
	owners := map[string]string{}
	for i, holder := range holders {
		if holder != nil {
			owners[s.names[i]] = string(holder.Data)
		}
	}
	return owners, nil
}

// shardOwner is one call to Run.
type shardOwner struct {
	shards *Shards
	name   string
	own    func(context.Context, string, *Hold) error
	fail   context.CancelCauseFunc

	stops  map[string]context.CancelFunc // by shard
	owning sync.WaitGroup
}

// follow gives up the shards that are not among those assigned, and goes after the rest.
func (m *shardOwner) follow(ctx context.Context, assigned []string) {
	for _, shard := range slices.Sorted(maps.Keys(m.stops)) {
		if _, kept := slices.BinarySearch(assigned, shard); !kept {
			m.stops[shard]()
			delete(m.stops, shard)
		}
	}
	for _, shard := range assigned {
		if m.stops[shard] == nil {
			ctx, stop := context.WithCancel(ctx)
			m.stops[shard] = stop
			m.owning.Go(func() {
				for ctx.Err() == nil { // Unlocking the hold does not give the shard away.
					if err := m.keep(ctx, shard); err != nil && ctx.Err() == nil {
						m.fail(err)
					}
				}
			})
		}
	}
}

func (m *shardOwner) keep(ctx context.Context, shard string) error {
	s := m.shards
	lock := NewMutex(s.client, s.lockPath(shard), append(slices.Clip(s.opts), WithData([]byte(m.name)))...)
	return keepHolding(ctx, lock.Lock, func(ctx context.Context, hold *Hold) error {
		if err := m.own(ctx, shard, hold); err != nil {
			return fmt.Errorf("shard %.200q: %w", shard, err)
		}
		<-ctx.Done()
		return nil
	})
}
