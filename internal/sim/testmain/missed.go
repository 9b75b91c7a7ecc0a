package testmain

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// missedFile names, in a shard's environment, the file that lists the conditions which shards have not reached.
const missedFile = "ZKSIM_MISSED"

// NoteMissed records that one shard of a search has not reached a condition, which is one line of text.
// The tests fail if every shard of ZKSIM_SHARDS says so, since together they are a whole search.
func NoteMissed(shard int, condition string) error {
	name := os.Getenv(missedFile)
	if name == "" {
		return nil
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = fmt.Fprintln(file, shard, condition)
	return err
}

// missedByAll returns the conditions that each of so many shards has noted.
func missedByAll(notes string, count int) []string {
	shards := make(map[string]int)
	for _, note := range slices.Compact(slices.Sorted(strings.Lines(notes))) { // go test -count repeats them.
		_, condition, _ := strings.Cut(strings.TrimSpace(note), " ")
		shards[condition]++
	}
	maps.DeleteFunc(shards, func(_ string, missed int) bool { return missed < count })
	return slices.Sorted(maps.Keys(shards))
}
