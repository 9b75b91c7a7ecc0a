package zkclient_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// withStray is a connect string in which one address leads to an empty server of its own.
type withStray struct {
	cluster, stray *zkmem.Server
	clusterIsAway  atomic.Bool
	strayIsUp      atomic.Bool
}

func (w *withStray) dial(network, name string, limit time.Duration) (net.Conn, error) {
	switch {
	case name == "stray:2181" && w.strayIsUp.Load():
		return w.stray.Dial(network, name, limit)
	case name == "stray:2181" || w.clusterIsAway.Load():
		return nil, errors.New("out of reach")
	}
	return w.cluster.Dial(network, name, limit)
}

func TestAStrayServerNeverGetsAClientThatHasSeenTheTrueCluster(t *testing.T) {
	for _, servers := range []string{"a,stray", "a,b,stray", "a,stray,stray", "a,b,c,stray"} {
		synctest.Test(t, func(t *testing.T) {
			w := &withStray{cluster: zkmem.Start(t), stray: zkmem.Start(t)}
			c := connectVia(t, []string{servers}, w.dial)
			session, lease := c.SessionID(), takeLease(t, c)
			_, err := c.Create("/true", nil, 0, open)
			must(t, err)
			w.strayIsUp.Store(true)
			outage := func(length time.Duration, begin func(int64) bool) {
				w.clusterIsAway.Store(true)
				begin(c.SessionID())
				time.Sleep(length)
				w.clusterIsAway.Store(false)
				time.Sleep(timeout)
				_, _, err := c.Get("/true")
				must(t, err)
			}
			outage(3*time.Second, w.cluster.Disconnect)
			wantSession(t, c, session)
			must(t, context.Cause(lease))

			outage(time.Hour, w.cluster.Disconnect)
			for range 6 { // Each time, the next address in turn is asked for a new session.
				outage(0, func(session int64) bool {
					w.clusterIsAway.Store(false)
					return w.cluster.Expire(session)
				})
			}
		})
	}
}

func TestConnectWithCredentialsOutlastsAnOutageJustAfterTheHandshake(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		gate := srv.Hold(zkmem.Fault{Op: "auth"})
		go func() {
			<-gate.Reached()
			srv.Stop()
			time.Sleep(10 * timeout)
			_ = srv.Restart() // It has no port to lose.
		}()
		connectVia(t, srv.Servers(), srv.Dial, zkclient.WithAuth("digest", []byte("ann:pass")))
	})
}
