package control

import (
	"net/http"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/server"
)

const (
	keptCalls   = 1000
	longestText = 2000 // bytes; a path can have a million
)

type callJSON struct {
	Number  int       `json:"number"`
	Time    time.Time `json:"time"`
	Session string    `json:"session"`
	Op      string    `json:"op"`
	Path    string    `json:"path,omitempty"`
	Error   string    `json:"error,omitempty"`
	Fault   string    `json:"fault,omitempty"`
	Text    string    `json:"text"`
}

// callRing keeps the latest calls. Their numbers count from 1, and are never used twice.
type callRing struct {
	mu      sync.Mutex
	calls   [keptCalls]callJSON
	last    int
	cleared int // the last at the latest reset
}

func (ring *callRing) add(e server.Exchange) {
	call := callJSON{
		Time: time.Now(), Session: describe.Session(e.Session), Op: e.Req.Op.String(),
		Path: describe.Shorten(e.Req.Path, longestText), Fault: server.Word(e.Effect), Text: describe.Shorten(e.String(), longestText),
	}
	if e.Reply != nil && e.Reply.Failure() != proto.OK {
		call.Error = e.Reply.Failure().String()
	}
	ring.mu.Lock()
	defer ring.mu.Unlock()
	ring.last++
	call.Number = ring.last
	ring.calls[ring.last%keptCalls] = call
}

func (ring *callRing) clear() {
	ring.mu.Lock()
	defer ring.mu.Unlock()
	ring.cleared = ring.last
}

// latest returns at most limit calls with a number above after, oldest first.
func (ring *callRing) latest(after, limit int) []callJSON {
	ring.mu.Lock()
	defer ring.mu.Unlock()
	calls := []callJSON{}
	for before := max(after, ring.cleared, ring.last-min(limit, keptCalls)); before < ring.last; before++ {
		calls = append(calls, ring.calls[(before+1)%keptCalls])
	}
	return calls
}

func (ring *callRing) list(r *http.Request) ([]callJSON, error) {
	after, err := countParameter(r, "after", 0)
	if err != nil {
		return nil, err
	}
	limit, err := countParameter(r, "limit", keptCalls)
	return ring.latest(after, limit), err
}
