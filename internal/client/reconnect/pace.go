package reconnect

import "time"

// Pace says how long to wait for a server. A frozen one must be left in time to keep
// the session, but no client can tell it from a slow one. So the waits are short, and
// grow only after a round in which most servers have timed out, or several in which any has.
type Pace struct {
	round   int
	timeout time.Duration // of the session: as granted, or before that a guess

	slowRounds    int // since a write was last quick
	suspectRounds int // in a row, in which only a few timed out
	timeouts      int // in the current round, which begins with one
	givenUp       int // likewise
}

// maxSlowRounds lets a handshake take at least as long as go-zookeeper does: 6.7 timeouts.
const maxSlowRounds = 4

// maxSuspectRounds outlast a lease, so one frozen server and an election cost no hold that could be kept.
const maxSuspectRounds = 3

// Timeout is the session timeout that the latest handshake granted.
func (p *Pace) Timeout() time.Duration { return p.timeout }

// DialTimeout is short enough to get past a frozen minority, in an ensemble of up to five.
func (p *Pace) DialTimeout() time.Duration { return p.timeout / time.Duration(min(p.round, 5)) }

// HandshakeTimeout is how long a server has to give a session, the dial included.
func (p *Pace) HandshakeTimeout() time.Duration {
	wait := p.DialTimeout()
	for range p.slowRounds {
		wait *= 3
	}
	return min(wait, 7*p.timeout)
}

// Patience is how long a server may answer nothing while a heartbeat is out. Usually the
// last proven touch is then at most two intervals older, so a lease has time left for a
// reconnect. Among slow servers it is go-zookeeper's own.
func (p *Pace) Patience() time.Duration {
	if p.slowRounds > 0 {
		return p.timeout * 2 / 3
	}
	return p.timeout / 3
}

// TimedOut precedes Failed if a server accepted the connection, and then kept the client waiting.
func (p *Pace) TimedOut() { p.timeouts++ }

func (p *Pace) gaveUp() {
	if p.timeouts == 0 {
		return
	}
	p.givenUp++
	if p.givenUp < p.round {
		return
	}
	p.suspectRounds++
	if p.timeouts > p.round/2 || p.suspectRounds == maxSuspectRounds { // The others may be down.
		p.slowRounds, p.suspectRounds = min(p.slowRounds+1, maxSlowRounds), 0
	}
	p.timeouts, p.givenUp = 0, 0
}

// TimesWrites is true while it matters how long a write takes. Heartbeats should then make some.
func (p *Pace) TimesWrites() bool { return p.timeouts > 0 || p.suspectRounds > 0 || p.slowRounds > 0 }

// Committed notes how long a write took.
func (p *Pace) Committed(took time.Duration) {
	if took < p.Patience() {
		p.timeouts, p.givenUp, p.suspectRounds = 0, 0, 0
	}
	if took < p.timeout/6 { // Half the usual patience, so that the waits do not flap.
		p.slowRounds = 0
	}
}
