package memo

import "sync"

// Sequences predicts the number of a client's next sequential node under each parent.
type Sequences struct {
	mu     sync.Mutex
	latest byParent[sequence]
}

type sequence struct {
	number      int64
	consecutive bool // the one before was this client's too
}

// Note records the number of a node that the client has made under parent.
func (s *Sequences) Note(parent string, number int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	before, known := s.latest[parent]
	s.latest.put(parent, sequence{number, known && number == before.number+1})
}

// Next is the likely number of the next. It is not ok while others use the parent too.
func (s *Sequences) Next(parent string) (number int64, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	latest := s.latest[parent]
	return latest.number + 1, latest.consecutive
}
