package judge

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestASearchHasTheSameVerdictWholeOrInShards(t *testing.T) {
	seen := make(map[string]bool)
	for seed := range uint64(5000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var whole Search
		shards := make([]Search, 1+random.IntN(4))
		for range 1 + random.IntN(6) {
			v, hasSent := Verdict{concluded: random.IntN(20) > 0}, random.IntN(3) == 0
			goals := []Goal{{"a", random.IntN(2) == 0}, {"b", random.IntN(3) == 0}}[:random.IntN(3)]
			var locks []SharedLock
			if random.IntN(20) == 0 {
				locks = []SharedLock{{"f", fmt.Sprint("f.go:", random.IntN(2))}}
			}
			for _, s := range []*Search{&whole, &shards[random.IntN(len(shards))]} {
				s.Add(v, hasSent, goals)
				s.SharedLocks = append(s.SharedLocks, locks...)
			}
		}
		var merged Search
		for _, shard := range shards {
			merged.Merge(throughAFile(t, shard))
			if !shard.VerdictOnRuns().Passed() && whole.Verdict().Passed() {
				t.Fatalf("seed %d: a shard has failed a search that passes", seed)
			}
		}
		want, got := whole.Verdict(), merged.Verdict()
		if fmt.Sprint(got) != fmt.Sprint(want) || !want.Passed() && !errors.Is(want.Err, ErrInconclusive) {
			t.Fatalf("seed %d: whole %v, in shards %v", seed, want, got)
		}
		seen[fmt.Sprint(want.Err)] = true
	}
	if len(seen) != 7 { // A pass, a lock, a run cut short, no request, and three sets of conditions.
		t.Errorf("the verdicts were %v", seen)
	}
}

func throughAFile(t *testing.T, s Search) (again Search) {
	text, err := json.Marshal(s)
	if err := errors.Join(err, json.Unmarshal(text, &again)); err != nil {
		t.Fatal(err)
	}
	return again
}

func TestAPartOfASearchMayMissAConditionButMustSend(t *testing.T) {
	s := Search{IsPartial: true}
	s.Add(Verdict{concluded: true}, false, []Goal{{"a", false}})
	if v := s.Verdict(); !errors.Is(v.Err, errNothingSent) {
		t.Errorf("with no request: %+v", v)
	}
	s.HasSent = true
	if v := s.Verdict(); !v.Passed() {
		t.Errorf("with one: %+v", v)
	}
}
