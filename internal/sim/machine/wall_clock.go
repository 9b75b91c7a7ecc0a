package machine

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
)

const mostSkew = 100 * time.Millisecond

// drawSkew precedes m's first process. Even with none, no two machines read the same nanosecond.
func (m *Machine) drawSkew() {
	const distinct = 100 // A reading takes as many nanoseconds.
	m.clockAhead = time.Duration(m.Who+1) % distinct
	chance := form.Mix(m.env.Seed ^ form.Mix(uint64(m.Who)+1))
	if m.env.Overlay == nil || !m.env.quirks.takes(Skew, chance, always) {
		return
	}
	m.skew = time.Duration(1+chance>>8%uint64(mostSkew/time.Millisecond-1)) * time.Millisecond
	m.clockAhead += m.skew
}

// remarkOnSkew follows the step in which m first starts.
func (m *Machine) remarkOnSkew() {
	if m.skew != 0 && m.env.Remark != nil {
		m.env.Remark(m.Name, fmt.Sprintf("its wall clock is %v ahead", m.skew), nil)
	}
}

// MoveClock sets m's wall clock forward, or back. It needs the overlay.
func (m *Machine) MoveClock(by time.Duration) {
	m.clockAhead += by
	m.env.Overlay.ZksimSetClock(m.process.system.owner, int64(m.clockAhead))
}
