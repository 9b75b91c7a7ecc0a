package recipes

import (
	"cmp"
	"encoding/json"
	"slices"
)

// plan has each member's shards, sorted. A member with none is left out.
type plan map[string][]string

// decodePlan takes what is no plan for an empty one: the locks, not the plan, keep owners apart.
func decodePlan(data []byte) plan {
	var p plan
	if json.Unmarshal(data, &p) != nil {
		return nil
	}
	return p
}

func (p plan) encode() []byte {
	data, _ := json.Marshal(p) // Strings cannot fail.
	return data
}

// rebalance returns the even plan that moves the fewest of shards, which are sorted.
func (p plan) rebalance(shards, members []string) plan {
	slices.Sort(members)
	unplaced := make(map[string]bool, len(shards))
	for _, shard := range shards {
		unplaced[shard] = true
	}
	// Those who have the most get the larger shares, so that they give up less.
	slices.SortStableFunc(members, func(a, b string) int { return cmp.Compare(len(p[b]), len(p[a])) })
	share := func(i int) int { return (len(shards) + len(members) - 1 - i) / len(members) }

	next := plan{}
	place := func(i int, shard string) {
		if member := members[i]; unplaced[shard] && len(next[member]) < share(i) {
			next[member] = append(next[member], shard)
			delete(unplaced, shard)
		}
	}
	for i, member := range members {
		for _, shard := range p[member] {
			place(i, shard)
		}
	}
	rest := slices.DeleteFunc(slices.Clone(shards), func(shard string) bool { return !unplaced[shard] })
	for i, member := range members {
		for ; len(next[member]) < share(i); rest = rest[1:] {
			place(i, rest[0])
		}
		slices.Sort(next[member])
	}
	return next
}
