package recipes

import (
	"cmp"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// pipelineWidth is how many calls share a round trip. Even if each makes two
// calls, they stay below the 1,000 at which a server throttles all its clients.
const pipelineWidth = 256

// pipeline calls read for each index below count, many at a time, and returns
// the first error. The calls may go in any order.
func pipeline(c zkclient.Client, count int, read func(i int) error) error {
	for from := 0; from < count; from += pipelineWidth {
		if err := overlapRange(c, from, min(from+pipelineWidth, count), read); err != nil {
			return err
		}
	}
	return nil
}

func overlapRange(c zkclient.Client, from, to int, read func(i int) error) error {
	if to-from == 1 {
		return read(from)
	}
	middle := (from + to) / 2
	return overlap(c,
		func() error { return overlapRange(c, from, middle, read) },
		func() error { return overlapRange(c, middle, to, read) })
}

// overlap is c.Overlap for functions that can fail.
func overlap(c zkclient.Client, first, second func() error) error {
	var firstErr, secondErr error
	c.Overlap(func() { firstErr = first() }, func() { secondErr = second() })
	return cmp.Or(firstErr, secondErr)
}
