package zkmem

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/server/server"
)

// Overload is how a server behaves that has more work than it can do. The zero value is none.
type Overload struct {
	// Throttled is the share of requests, from 0 to 1, that get [ErrThrottled] and are not
	// applied. Heartbeats are among them. Pings, credentials, handshakes and closes are not.
	Throttled float64
	// CommitTime is how long each write takes, as on a slow disk. So do opening a session and,
	// except on an ensemble's leader, Sync. A read waits only behind its own session's requests.
	CommitTime time.Duration
}

// SetOverload applies to every member, until the next call or a Reset. It panics if o is out of range.
func (s *Server) SetOverload(o Overload) {
	if err := server.Overload(o).Validate(); err != nil {
		panic(fmt.Sprintf("zkmem: SetOverload: %v", err))
	}
	s.faulty("SetOverload").SetOverload(server.Overload(o))
}
