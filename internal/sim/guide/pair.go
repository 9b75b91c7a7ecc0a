package guide

import (
	"math/rand/v2"
	"slices"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

// pair is two of a process's writes, by their order, whose replies are both to be lost.
type pair struct {
	victim int32
	role   form.Hash
	nth    [2]int
}

// pairsOf lists them all, unless they are too many to try in a short search. Places cannot tell
// one round of a loop from another, and chance would try some pairs twice and others never.
func pairsOf(first moments, trails []trail, cfg Config) (pairs []pair) {
	const most = 200
	if cfg.Budget < 2 || !slices.Contains(cfg.Kinds, sched.Disconnect) {
		return nil
	}
	for victim := range int32(len(first) - 1) {
		writes := first.of(victim, writeReply)
		if len(pairs)+writes*(writes+3)/2 > most {
			return nil
		}
		for i := range writes {
			for j := i; j <= writes; j++ { // A retry makes one more.
				pairs = append(pairs, pair{victim, trails[victim].role, [2]int{i, j}})
			}
		}
	}
	rand.New(rand.NewPCG(cfg.Seed, 0)).Shuffle(len(pairs), func(i, j int) { pairs[i], pairs[j] = pairs[j], pairs[i] })
	if cfg.Members > 1 { // The runs on one server begin at the other end.
		slices.Reverse(pairs)
	}
	return pairs
}
