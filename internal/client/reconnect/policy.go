// Package reconnect decides when a client gives a server up, when it pauses
// between attempts, and how far it has got. The fake and the adapter share it.
package reconnect

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Round is how many attempts a client makes before it pauses, and fails the
// calls that wait. There are at least three, so that one address is no worse than many.
func Round(servers int) int { return max(servers, 3) }

// Policy belongs to one client, and outlasts its sessions. It has no lock or clock: its owner serialises calls.
type Policy struct {
	Pace
	failures int  // servers given up since the last handshake or pause
	refusals int  // connections given up for a refusal, since the last pause
	stranded bool // a whole round has failed since the last handshake, or the last look for lost data
	session  int64
	lastZxid int64
}

// New is for a client that asks one of so many servers for a session timeout.
func New(servers int, asked time.Duration) Policy {
	const usualLeast, usualMost = 4 * time.Second, 40 * time.Second
	return Policy{Pace: Pace{round: Round(servers), timeout: min(max(asked, usualLeast), usualMost)}}
}

// Failed follows the end of an attempt or a connection. It reports whether to pause before the next.
func (p *Policy) Failed() (pause bool) {
	p.gaveUp()
	p.failures++
	p.stranded = p.stranded || p.failures >= p.round
	if p.failures < p.round && p.refusals < p.round {
		return false
	}
	p.failures, p.refusals = 0, 0
	return true
}

// Refused precedes Failed if the server took the session, but not its watches or credentials.
// That is likely to be an overloaded server, which a client must not hammer.
func (p *Policy) Refused() { p.refusals++ }

// Greeted follows the answer to a handshake, even one that says that the session has expired.
func (p *Policy) Greeted(hello *proto.Handshake, took time.Duration) {
	p.failures, p.stranded = 0, false
	isNew := hello.SessionID != p.session
	p.session = hello.SessionID
	if hello.SessionID == 0 {
		return
	}
	p.timeout = time.Duration(hello.Timeout) * time.Millisecond
	if isNew { // To open a session is a write.
		p.Committed(took)
	}
}

// Saw notes the zxid of a reply.
func (p *Policy) Saw(zxid int64) { p.lastZxid = max(p.lastZxid, zxid) }

// LastZxid is how far the client has got. A server that is behind that hangs up on it.
// An expiry does not set it back, or a stray server could give the next session.
func (p *Policy) LastZxid() int64 { return p.lastZxid }

// SuspectsLostData reports whether it is worth asking why a server has hung up.
func (p *Policy) SuspectsLostData() bool { return p.stranded && p.lastZxid != 0 }

// Concluded follows the answer. To spare a troubled ensemble, the question then rests for a round.
func (p *Policy) Concluded(lostData bool) {
	p.stranded = false
	if lostData {
		p.lastZxid = 0
	}
}
