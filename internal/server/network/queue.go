package network

import "slices"

// queue is first in, first out, and reuses its memory.
type queue struct {
	items []Message
	head  int
	bytes int
}

func (q *queue) all() []Message { return q.items[q.head:] }

func (q *queue) len() int { return len(q.items) - q.head }

func (q *queue) push(m Message) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	q.items = append(q.items, m)
	q.bytes += m.envelope().Size
}

// take removes the message at index i, and keeps the order of the rest.
func (q *queue) take(i int) Message {
	all := q.all()
	m := all[i]
	if i > 0 {
		copy(all[1:i+1], all[:i])
	}
	all[0] = nil
	q.head++
	if q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	q.bytes -= m.envelope().Size
	return m
}
