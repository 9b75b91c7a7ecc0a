package network

// policy decides when the links that a host has dialled deliver.
type policy interface {
	// flow delivers all that may be delivered with no scheduler's say.
	flow(*Link)
	batch() uint64
	// sentToProcess follows the sending of a message that will wake one.
	sentToProcess()
}

// atOnce delivers within the call that sends.
type atOnce struct{}

func (atOnce) batch() uint64 { return 0 }

func (atOnce) sentToProcess() {}

func (atOnce) flow(l *Link) {
	for {
		switch {
		case l.canDeliver(Down):
			l.deliver(Down, 0)
		case l.canDeliver(Up) && !l.client.Congested():
			l.deliver(Up, 0)
		default:
			return
		}
	}
}

// scheduled delivers what is not worth a move, and tells its scheduler of the rest.
type scheduled struct {
	*Scheduler
	everything bool // nothing is worth a move
}

func (p *scheduled) batch() uint64 { return p.step }

func (p *scheduled) sentToProcess() { p.hasNews = p.hasNews || !p.everything }

func (p *scheduled) flow(l *Link) {
	for {
		if i := p.unscheduled(l, Down); i >= 0 {
			p.deliveries++
			l.deliver(Down, i)
		} else if i := p.unscheduled(l, Up); i >= 0 {
			l.deliver(Up, i)
		} else {
			break
		}
	}
	if l.canDeliver(Up) || l.canDeliver(Down) {
		p.wake()
	}
}

// unscheduled is the index of a message that goes with no move, or -1.
func (p *scheduled) unscheduled(l *Link, d Direction) int {
	if !l.canDeliver(d) {
		return -1
	}
	waiting := l.queues[d].all()
	if p.everything || d == Up && waiting[0] == EOF {
		return 0
	}
	for i, m := range waiting {
		switch envelope := m.envelope(); {
		case envelope.BlocksSender:
			return -1
		case envelope.Background:
			return i
		}
	}
	return -1
}
