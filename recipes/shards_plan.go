package recipes

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"maps"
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

// shards lists all that p has, sorted.
func (p plan) shards() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(slices.Collect(maps.Values(p))...))))
}

// planned is a member, in the plan of one list.
type planned struct{ list, member string }

// shareAmongLists returns the shards, sorted, that a member is to go after. Each list's plan
// gives out all of that list, so a shard that is on several has a candidate in each. All members
// pick the same one: by a hash, so that few shards move, and then so as to even the numbers out.
func shareAmongLists(plans map[string]plan, who planned) (share []string) {
	maps.DeleteFunc(plans, func(_ string, p plan) bool { return len(p) == 0 })
	if len(plans) <= 1 {
		return plans[who.list][who.member]
	}
	candidates, members := map[string][]planned{}, 0
	for _, list := range slices.Sorted(maps.Keys(plans)) {
		members += len(plans[list])
		for member, shards := range plans[list] {
			for _, shard := range shards {
				candidates[shard] = append(candidates[shard], planned{list, member})
			}
		}
	}
	shards := slices.Sorted(maps.Keys(candidates))
	owners, counts := make([]planned, len(shards)), map[planned]int{}
	for i, shard := range shards {
		owners[i] = pickByHash(shard, candidates[shard], plans)
		counts[owners[i]]++
	}
	fairShare := (len(shards) + members - 1) / members
	for moved := true; moved; {
		moved = false
		for i, shard := range shards {
			lightest := slices.MinFunc(candidates[shard], func(a, b planned) int { return cmp.Compare(counts[a], counts[b]) })
			if has := counts[owners[i]]; has > fairShare && has > counts[lightest]+1 {
				counts[owners[i]]--
				counts[lightest]++
				owners[i], moved = lightest, true
			}
		}
	}
	for i, shard := range shards {
		if owners[i] == who {
			share = append(share, shard)
		}
	}
	return share
}

// pickByHash gives each candidate a chance in proportion to the members that have its list.
func pickByHash(shard string, candidates []planned, plans map[string]plan) planned {
	total := 0
	for _, c := range candidates {
		total += len(plans[c.list])
	}
	hash := sha256.Sum256([]byte(shard))
	point := int(uint64(binary.BigEndian.Uint32(hash[:])) * uint64(total) >> 32)
	for point >= len(plans[candidates[0].list]) {
		point -= len(plans[candidates[0].list])
		candidates = candidates[1:]
	}
	return candidates[0]
}
