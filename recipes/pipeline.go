package recipes

import (
	"cmp"

	"github.com/zksim/zksim/internal/client/memo"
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

// together runs two functions whose calls may go in either order, and returns when both have.
// On a network they share their round trips.
func together(c zkclient.Client, first, second func()) {
	if !memo.Of(c).Pipelines {
		first()
		second()
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		second()
	}()
	first()
	<-done
}

// overlap is together for functions that can fail.
func overlap(c zkclient.Client, first, second func() error) error {
	var firstErr, secondErr error
	together(c, func() { firstErr = first() }, func() { secondErr = second() })
	return cmp.Or(firstErr, secondErr)
}
