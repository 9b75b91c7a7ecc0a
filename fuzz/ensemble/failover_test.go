package ensemble

import (
	"context"
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const failoverTimeout = 10 * time.Second

// A frozen member accepts connections and answers nothing. It must hold up
// neither its own clients nor those that come to it from another member.
func TestHoldOutlivesFrozenMember(t *testing.T) {
	cluster := sampleEnsemble(t)
	leader := cluster.Leader()
	followers := cluster.Others(leader)
	frozen, healthy := followers[0], followers[1]
	var own, arriving []*mover
	stagger(func(phase int) {
		own = append(own, newMover(t, fmt.Sprint("on the frozen member, phase ", phase), addrs(cluster, frozen, healthy, leader)))
		arriving = append(arriving, newMover(t, fmt.Sprint("sent to the frozen member, phase ", phase), addrs(cluster, healthy, frozen, leader)))
	})

	cluster.Freeze(frozen)
	for _, m := range arriving {
		m.dialer.dropLink()
	}
	wantHoldsKept(t, cluster, append(own, arriving...))
}

// A follower that is cut off answers pings and reads, while the leader hears
// nothing of its clients.
func TestHoldOutlivesCutOffFollower(t *testing.T) {
	cluster := sampleEnsemble(t)
	leader := cluster.Leader()
	followers := cluster.Others(leader)
	var movers []*mover
	stagger(func(phase int) {
		movers = append(movers, newMover(t, fmt.Sprint("phase ", phase), addrs(cluster, followers[0], followers[1], leader)))
	})

	cluster.Isolate(followers[0])
	wantHoldsKept(t, cluster, movers)
}

// stagger spreads clients over a quarter of the timeout, so that a fault finds
// them at different points between two heartbeats.
func stagger(start func(phase int)) {
	const phases = 4
	for phase := range phases {
		if phase > 0 {
			time.Sleep(failoverTimeout / 4 / (phases - 1))
		}
		start(phase)
	}
}

// wantHoldsKept lets a fault last until an unheard session would have expired.
func wantHoldsKept(t *testing.T, cluster *realzk.Cluster, movers []*mover) {
	t.Helper()
	sleepUntil(cluster.ExpiryAfter(time.Now().Add(failoverTimeout + reportInterval)))
	for _, m := range movers {
		if cause := context.Cause(m.hold.Context()); cause != nil {
			t.Errorf("%s: the hold ended: %v", m.name, cause)
		}
		if !m.dialer.hasMoved() {
			t.Errorf("%s: the client never left its member", m.name)
		}
	}

	mend(cluster) // A client that is stuck can learn of its expiry only now.
	ctx := patient(t)
	for _, m := range movers {
		check(t, zkclient.Retry(ctx, m.client, func(c zkclient.Conn) error {
			_, err := c.Sync(m.path)
			return err
		}))
		if m.client.SessionID() != m.session {
			t.Errorf("%s: the session was lost", m.name)
		}
	}
}

// mover is a holder whose client tries the members in a set order.
type mover struct {
	*holder
	dialer  *orderedDialer
	session int64
}

func newMover(t *testing.T, name string, order []string) *mover {
	t.Helper()
	dialer := &orderedDialer{order: order, targets: make(map[string]string)}
	client := connectWith(t, order, failoverTimeout, zkclient.WithDialer(dialer.dial))
	m := &mover{holder: newHolder(t, name, client), dialer: dialer, session: client.SessionID()}
	check(t, m.lock(patient(t)))
	if dialer.hasMoved() {
		t.Fatalf("%s: the client left its member before the fault", name)
	}
	return m
}

// orderedDialer undoes a client's shuffle: the nth address that it asks for
// stands, from then on, for the nth of order.
type orderedDialer struct {
	order []string

	mu      sync.Mutex
	targets map[string]string
	latest  net.Conn
}

func (d *orderedDialer) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.targets[address] == "" {
		d.targets[address] = d.order[len(d.targets)]
	}
	conn, err := net.DialTimeout(network, d.targets[address], timeout)
	if err != nil {
		return nil, err
	}
	d.latest = conn
	return conn, nil
}

func (d *orderedDialer) dropLink() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.latest.Close()
}

func (d *orderedDialer) hasMoved() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return len(d.targets) > 1
}
