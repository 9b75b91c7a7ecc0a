package zkmem

// Steering is the seam through which a scheduler runs a server.
type Steering struct {
	s      *Server
	hosts  []*Host
	batch  uint64
	traced bool
}

func (st *Steering) noteAlarms()                  {}
func (st *Steering) noteUpkeep([]int64, []string) {}
func (l *link) flowSteered()                      {}
