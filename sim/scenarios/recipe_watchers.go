package scenarios

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func sameView(seen, truth string) error {
	if seen != truth {
		return fmt.Errorf("the watcher ends with %s, but the server has %s", seen, truth)
	}
	return nil
}

// group has each process join and then leave, or stay.
func group(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		names := func(members []recipes.Member) (names []string) {
			for _, m := range members {
				names = append(names, m.Name)
			}
			return names
		}
		listed := func() []string {
			members, _ := recipes.NewGroup(w.Admin(), "/group").Members(context.Background())
			return names(members)
		}
		stays := make([]bool, len(roles))
		processes := play(w, roles, func(a actor) error {
			membership, err := recipes.NewGroup(a.Client(), "/group").Join(a.patience(), a.Name(), nil)
			if err != nil {
				return unless(err, context.Canceled)
			}
			if !slices.Contains(listed(), a.Name()) {
				return errors.New("joined, but is not listed")
			}
			if a.Variant {
				if err := setMemberData(a, membership, recipes.NewGroup(w.Admin(), "/group")); err != nil {
					return err
				}
			}
			stays[a.index] = a.Variant
			a.Sleep(a.Works)
			if a.Variant {
				return nil
			}
			if err := membership.Leave(a.Context()); err != nil || !slices.Contains(listed(), a.Name()) {
				return err
			}
			return errors.New("left, but is still listed")
		})
		living := func() (names []string) {
			for i, p := range processes {
				if stays[i] && processes.alive(i) {
					names = append(names, p.Name())
				}
			}
			return names
		}
		w.Finally(func() error {
			if !slices.Equal(listed(), living()) {
				return fmt.Errorf("the group lists %v, but its members are %v", listed(), living())
			}
			return nil
		})
		// A member whose lease has lapsed replaces its node in the background, which takes up to a heartbeat.
		w.Eventually(hasEphemerals(w, func() int { return len(living()) }))

		var seen []recipes.Member
		watcher(w, func(p *sim.Process) iter.Seq2[[]recipes.Member, error] {
			return recipes.NewGroup(p.Client(), "/group").Watch(p.Context())
		}, func(members []recipes.Member) error {
			seen = members
			return nil
		}, func() error {
			members, err := recipes.NewGroup(w.Admin(), "/group").Members(context.Background())
			for _, m := range members {
				if string(m.Data) != "ready" {
					return fmt.Errorf("%s has joined again with its old data", m.Name)
				}
			}
			return errors.Join(err, sameView(fmt.Sprintf("%s", seen), fmt.Sprintf("%s", members)))
		})
	}
}

func setMemberData(a actor, membership *recipes.Membership, truth *recipes.Group) error {
	if err := membership.SetData(a.Context(), []byte("ready")); err != nil {
		return err
	}
	members, err := truth.Members(context.Background())
	if slices.ContainsFunc(members, func(m recipes.Member) bool { return m.Name == a.Name() && string(m.Data) != "ready" }) {
		return errors.New("has set its data, but is listed with the old")
	}
	return err
}

// watchedValue has each process write, and then write again or delete.
func watchedValue(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		play(w, roles, func(a actor) error {
			write := func(ctx context.Context) error {
				_, err := recipes.NewValue(a.Client(), "/config").Update(ctx, func(old []byte) ([]byte, error) {
					return append(old, a.Name()...), nil
				})
				return unless(err, context.Canceled, recipes.ErrOutcomeUnknown)
			}
			if err := write(a.patience()); err != nil {
				return err
			}
			a.Sleep(a.Works)
			if a.Variant {
				return recipes.DeleteTree(a.Context(), a.Client(), "/config")
			}
			return write(a.Context())
		})
		var (
			seen   recipes.Node
			latest int64
		)
		watcher(w, func(p *sim.Process) iter.Seq2[recipes.Node, error] {
			return recipes.NewValue(p.Client(), "/config").Watch(p.Context())
		}, func(node recipes.Node) error {
			seen = node
			if !node.Exists() {
				return nil
			} else if node.Stat.Mzxid <= latest {
				return fmt.Errorf("the watcher went back to %q", node.Data)
			}
			latest = node.Stat.Mzxid
			return nil
		}, func() error {
			data, _, err := w.Admin().Get("/config")
			return errors.Join(unless(err, zk.ErrNoNode), sameView(fmt.Sprintf("%q", seen.Data), fmt.Sprintf("%q", data)))
		})
		leavesNothing(w)
	}
}

// refused stands for the data of a node that the watcher may not read.
const refused = "refused"

// watchedTree has each process make a branch and write to it, or delete it and make another.
func watchedTree(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		play(w, roles, func(a actor) error {
			ctx, c, branch := a.Context(), a.Client(), "/tree/"+a.Name()
			want := func(err error, path string, exists bool) error {
				if found, _, _ := w.Admin().Exists(path); err == nil && found != exists {
					return fmt.Errorf("%s exists: %t", path, found)
				}
				return err
			}
			if err := want(recipes.CreatePath(ctx, c, branch+"/old"), branch+"/old", true); err != nil {
				return err
			}
			a.Sleep(a.Works)
			if !a.Variant {
				_, _ = c.Set(branch, []byte("written"), -1) // The watcher must be right either way.
				_, _ = c.Create(branch+"/private", []byte(refused), zk.FlagPersistent, zk.WorldACL(zk.PermWrite))
				return nil
			}
			return errors.Join(want(recipes.DeleteTree(ctx, c, branch), branch, false), recipes.CreatePath(ctx, c, branch+"/new"))
		})
		seen := map[string]string{}
		watcher(w, func(p *sim.Process) iter.Seq2[[]recipes.Node, error] {
			return recipes.WatchTree(p.Context(), p.Client(), "/tree")
		}, func(changes []recipes.Node) error {
			for _, node := range changes {
				seen[node.Path] = string(node.Data)
				if node.Err != nil {
					seen[node.Path] = refused
				} else if !node.Exists() {
					delete(seen, node.Path)
				}
			}
			return nil
		}, func() error { return sameView(fmt.Sprint(seen), fmt.Sprint(subtree(w.Admin(), "/tree"))) })
	}
}

// subtree returns the data of each node from root down.
func subtree(c zkclient.Conn, root string) map[string]string {
	nodes := map[string]string{}
	if data, _, err := c.Get(root); err == nil {
		nodes[root] = string(data)
	}
	children, _, _ := c.Children(root)
	for _, child := range children {
		maps.Copy(nodes, subtree(c, root+"/"+child))
	}
	return nodes
}
