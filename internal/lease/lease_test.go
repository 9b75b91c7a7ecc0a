package lease_test

import (
	"testing"
	"time"

	"github.com/zksim/zksim/internal/lease"
)

// Packages zkmem and zkclient test the rest, through a server.

// Members of one ensemble may have different bounds on the timeout.
func TestTimeoutThatChangesOnAReconnect(t *testing.T) {
	for granted, want := range map[time.Duration]time.Duration{3 * time.Second: 3 * time.Second, time.Minute: 21 * time.Second} {
		var k lease.Keeper
		k.SetSession(1)
		k.SetTimeout(30 * time.Second)
		k.Renew(time.Second)
		if k.SetTimeout(granted); k.Deadline() != want {
			t.Errorf("with %v granted, the lease ends at %v, not %v", granted, k.Deadline(), want)
		}
	}
}
