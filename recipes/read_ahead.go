package recipes

import (
	"fmt"
	"slices"
)

// createAndReadAhead is create, and saves a round trip if it can predict the node's name:
// it sends the reads that must follow without waiting for the reply. They count only
// if both have found the node, so a wrong name or order costs nothing but those reads.
func (t *ticket) createAndReadAhead(l link) error {

	number, predictable := t.memo().Sequences.Next(t.path)
	if !predictable {
		return t.create(l)
	}
	name := fmt.Sprintf("%s%0*d", t.stem, sequenceDigits, number)
	sent, returned := t.memo().NextCreate(), make(chan struct{})
	return overlap(t.client, func() error {
		defer close(returned)
		return t.create(l)
	}, func() error {
		select {
		case <-sent:
		case <-returned:
			return nil
		}
		if seen := t.readLine(l, name); seen.err() == nil && !seen.own.gone && slices.Contains(seen.names, name) {
			t.early = seen
		}
		return nil
	})
}

// noteSequence lets the client predict the name of its next node on t's path.
func (t *ticket) noteSequence() {
	if t.memo().NextCreate != nil {
		t.memo().Sequences.Note(t.path, t.sequence)
	}
}
