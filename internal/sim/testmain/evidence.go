package testmain

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"

	"github.com/zksim/zksim/internal/sim/judge"
)

// evidenceFile names, in a shard's environment, the file to which all the shards add what they have seen.
const evidenceFile = "ZKSIM_EVIDENCE"

// testimony is one shard's part of one search.
type testimony struct {
	Search   string
	Evidence judge.Search
}

// MergesShards reports whether this process is one of ZKSIM_SHARDS, which together make whole searches.
func MergesShards() bool { return os.Getenv(evidenceFile) != "" }

// Testify hands in this shard's part of a search, for the verdict on the whole.
func Testify(search string, evidence judge.Search) error {
	file, err := os.OpenFile(os.Getenv(evidenceFile), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	return json.NewEncoder(file).Encode(testimony{search, evidence})
}

// judgeSearches returns the verdicts of those that do not pass.
func judgeSearches(testimonies io.Reader) error {
	searches := make(map[string]judge.Search)
	for decoder := json.NewDecoder(testimonies); decoder.More(); {
		var t testimony
		if err := decoder.Decode(&t); err != nil {
			return err
		}
		whole := searches[t.Search]
		whole.Merge(t.Evidence)
		searches[t.Search] = whole
	}
	var failures []error
	for _, name := range slices.Sorted(maps.Keys(searches)) {
		whole := searches[name]
		if verdict := whole.Verdict(); !verdict.Passed() {
			failures = append(failures, fmt.Errorf("all shards of %s: %w\n%s", name, verdict.Err, verdict.Advice))
		}
	}
	return errors.Join(failures...)
}
