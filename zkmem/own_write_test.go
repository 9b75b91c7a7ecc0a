package zkmem_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func TestReadWaitsForASlowWriteFromAnotherMemberOnlyOnTheLeader(t *testing.T) {
	const commitTime = time.Second
	for from, want := range map[int]time.Duration{1: 0, 2: commitTime} { // A fake moves to the next member, and 0 leads.
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t, zkmem.Ensemble(3))
			c := srv.Connect(zkmem.OnMember(from))
			srv.SetOverload(zkmem.Overload{CommitTime: commitTime})
			go func() { _, _ = c.Create("/slow", nil, 0, zk.WorldACL(zk.PermAll)) }()
			synctest.Wait()
			srv.Disconnect(c.SessionID())
			began := time.Now()
			if _, _, err := c.Exists("/slow"); err != nil || time.Since(began) != want {
				t.Errorf("after a move from member %d a read took %v, want %v: %v", from, time.Since(began), want, err)
			}
		})
	}
}
