package recipes

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// otherLists follows the members at a Shards' path that have another list, as in a rolling change.
type otherLists struct {
	*recipe
	own string // the name of this list's node

	connection <-chan struct{} // the link's, on which the rest was learned
	inbox      *inbox
	plans      map[string]plan // by the name of each list's node; empty if it has no members
}

// read returns each list's plan, and a watch for any change in them.
func (o *otherLists) read(l link) (map[string]plan, watch, error) {
	const listing = "" // stands for the path itself
	var stale []string
	if o.connection != l.changed {
		o.inbox, o.plans, stale = newInbox(), map[string]plan{}, []string{listing}
	}
	o.connection = nil // Start afresh if this fails half-way.
	fired, more := o.inbox.collect()
	for stale = append(stale, fired...); len(stale) > 0; stale = stale[1:] {
		var (
			found []string
			err   error
		)
		if stale[0] == listing {
			found, err = o.findNew(l, listing)
		} else {
			err = o.readPlan(l, stale[0])
		}
		if ignore(err, zk.ErrNoAuth) != nil { // The locks keep owners apart whatever is hidden.
			return nil, watch{}, err
		}
		stale = append(stale, found...)
	}
	o.connection = l.changed
	return maps.Clone(o.plans), more, nil
}

func (o *otherLists) findNew(l link, key string) ([]string, error) {
	names, w, err := l.watchChildren(o.path)
	if err != nil {
		return nil, err
	}
	o.inbox.forward(l, key, &w)
	slices.Sort(names)
	return slices.DeleteFunc(names, func(name string) bool {
		_, known := o.plans[name]
		return known || name == o.own || !strings.HasPrefix(name, planPrefix)
	}), nil
}

// readPlan notes the plan as the list's own members have it, or are about to write it.
func (o *otherLists) readPlan(l link, name string) error {
	o.plans[name] = nil
	nodes, members, err := l.watchList(o.child(name))
	var stored watch
	if err == nil && len(nodes) > 0 {
		stored, err = l.watchNode(o.child(name))
	}
	if errors.Is(err, zk.ErrNoNode) {
		delete(o.plans, name)
		return nil
	} else if err != nil {
		return err
	}
	last := decodePlan(stored.data)
	o.plans[name] = last.rebalance(last.shards(), memberNames(nodes))
	o.inbox.forward(l, name, &members, &stored)
	return nil
}

func memberNames(nodes []string) []string { return slices.Collect(maps.Keys(latestNodes(nodes))) }
