package ensemble

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
)

// A server hangs up on a client that has seen a later zxid than its own, and
// does not say why.
func TestNewSessionAfterServerLosesItsData(t *testing.T) {
	cluster := realzk.Start(t)
	h := newHolder(t, "holder", connect(t, cluster.Addrs(), 20*time.Second))
	ctx := patient(t)
	check(t, h.lock(ctx))
	for range 100 { // The empty server is not to catch up through the client's attempts.
		_, err := h.client.Set(h.path, nil, -1)
		check(t, err)
	}
	old := h.client.SessionID()

	cluster.Wipe(0)
	cluster.Restart(0)
	for {
		status := h.client.Status()
		if status.State == zk.StateHasSession && status.SessionID != old {
			break
		}
		select {
		case <-status.Changed:
		case <-ctx.Done():
			t.Fatalf("no new session; the client is in %v with session %#x", status.State, status.SessionID)
		}
	}
	if h.hold.Context().Err() == nil {
		t.Error("the hold outlived its session")
	}
	_, err := recipes.NewMutex(h.client, h.path).TryLock(ctx)
	check(t, err)
}
