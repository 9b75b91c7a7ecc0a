package ensemble

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// The client and the recipes on real servers that stray, shed load or are slow.

const usualTimeout = 10 * time.Second

var anyone = zk.WorldACL(zk.PermAll)

func byHand(t *testing.T) {
	if os.Getenv("ZKSIM_TROUBLE") == "" {
		t.Skip("it takes minutes; set ZKSIM_TROUBLE=1")
	}
}

// blockable dials TCP, and can put some addresses out of reach.
type blockable struct {
	mu      sync.Mutex
	blocked map[string]bool
	conns   []net.Conn
}

func (b *blockable) dial(network, address string, timeout time.Duration) (net.Conn, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.blocked[address] {
		return nil, errors.New("out of reach")
	}
	conn, err := net.DialTimeout(network, address, timeout)
	if err == nil {
		b.conns = append(b.conns, conn)
	}
	return conn, err
}

// block also breaks every connection, unless it is given no address.
func (b *blockable) block(addresses ...string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.blocked = map[string]bool{}
	for _, address := range addresses {
		b.blocked[address] = true
		for _, conn := range b.conns {
			conn.Close()
		}
	}
}

func TestAStrayServerGetsNoClientThatHasSeenTheTrueCluster(t *testing.T) {
	cluster, stray := sampleEnsemble(t), realzk.Start(t).Addrs()[0]
	var link blockable
	link.block(stray)
	h := newHolder(t, "holder", connectWith(t, append(cluster.Addrs(), stray), 2*usualTimeout, zkclient.WithDialer(link.dial)))
	check(t, h.lock(patient(t)))
	session := h.client.SessionID()

	link.block(cluster.Addrs()...)
	time.Sleep(3 * time.Second)
	link.block()
	status, err := zkclient.AwaitSession(patient(t), h.client)
	check(t, err)
	if status.SessionID != session || h.hold.Context().Err() != nil {
		t.Errorf("the session went from %#x to %#x; the hold: %v", session, status.SessionID, context.Cause(h.hold.Context()))
	}
	if report := realzk.Ask(stray, "srvr"); !strings.Contains(report, "Zxid: 0x0\n") {
		t.Errorf("the stray server was written to:\n%s", report)
	}
}

// throttling makes a server turn away what has waited more than a few milliseconds for one of so many places.
func throttling(places int) []realzk.Option {
	return []realzk.Option{
		realzk.Property("zookeeper.request_throttle_max_requests", fmt.Sprint(places)),
		realzk.Property("zookeeper.throttled_op_wait_time", "2"),
	}
}

// flood keeps a client's window full of writes until stop, which returns how many were throttled.
func flood(ctx context.Context, c zkclient.Client, writers int) (stop func() int64) {
	ctx, cancel := context.WithCancel(ctx)
	var (
		running   sync.WaitGroup
		throttled atomic.Int64
	)
	for range writers {
		running.Go(func() {
			for ctx.Err() == nil {
				if _, err := c.WithContext(ctx).Set("/", nil, -1); errors.Is(err, zkclient.ErrThrottled) {
					throttled.Add(1)
				}
			}
		})
	}
	return func() int64 {
		cancel()
		running.Wait()
		return throttled.Load()
	}
}

func TestAServerThatShedsLoadStrandsNothing(t *testing.T) {
	cluster := realzk.Start(t, throttling(1)...)
	ctx := patient(t)
	var retries throttleCounter
	c := connectWith(t, cluster.Addrs(), usualTimeout, zkclient.WithLogger(retries.logger()))
	stop := flood(ctx, connect(t, cluster.Addrs(), usualTimeout), 24)
	defer stop()

	mutex, queue := recipes.NewMutex(c, "/lock"), recipes.NewQueue(c, "/queue")
	for round := 0; round < 20 || retries.throttled.Load() < 20; round++ {
		hold, err := mutex.TryLock(ctx)
		check(t, err)
		check(t, hold.Unlock(ctx))
		check(t, queue.Put(ctx, nil))
		item, err := queue.Take(ctx)
		check(t, err)
		check(t, item.Ack(ctx))
	}
	t.Logf("throttled: %d calls of the recipes, and %d of the flood", retries.throttled.Load(), stop())
	if length, err := queue.Len(ctx); length != 0 || err != nil {
		t.Errorf("%d items are left (%v)", length, err)
	}
	check(t, checkNoEphemerals(ctx, c))
}

func checkNoEphemerals(ctx context.Context, c zkclient.Client) error {
	for nodes, err := range recipes.WatchTree(ctx, c, "/") {
		for _, node := range nodes {
			if node.Exists() && node.Stat.EphemeralOwner != 0 {
				return fmt.Errorf("%s was left behind", node.Path)
			}
		}
		return err
	}
	return nil
}

func TestSlowDisks(t *testing.T) {
	byHand(t)
	cluster := sampleEnsemble(t)
	var holders []*holder
	for member := range cluster.Addrs() {
		h := newHolder(t, fmt.Sprint("the holder on ", member), connect(t, addrs(cluster, member), usualTimeout))
		check(t, h.lock(patient(t)))
		holders = append(holders, h)
	}
	connected := connect(t, cluster.Addrs(), usualTimeout)
	defer flood(t.Context(), connect(t, cluster.Addrs(), usualTimeout), 8)() // A Sync waits for these.

	cluster.SlowDisks(usualTimeout * 15 / 100)
	time.Sleep(5 * usualTimeout)
	for _, h := range holders {
		if err := context.Cause(h.hold.Context()); err != nil {
			t.Errorf("%s, with writes of 0.15 T: %v", h.name, err)
		}
	}

	cluster.SlowDisks(3900 * time.Millisecond)
	began := time.Now()
	fresh := connect(t, cluster.Addrs(), usualTimeout)
	t.Log("Connect took", time.Since(began))
	for _, h := range holders {
		if err := context.Cause(h.hold.Context()); !errors.Is(err, zkclient.ErrLeaseLapsed) || !strings.Contains(err.Error(), "slow") {
			t.Errorf("%s, with writes of 0.39 T: %v", h.name, err)
		}
	}
	check(t, zkclient.Retry(patient(t), connected, func(conn zkclient.Conn) error {
		_, err := conn.Set("/", nil, -1)
		return err
	}))
	for range 5 {
		for _, c := range []zkclient.Client{fresh, connected} {
			_, err := c.Set("/", nil, -1)
			check(t, err)
		}
	}
}

func TestTheLargestSessionsThatAClusterSurvives(t *testing.T) {
	byHand(t)
	cluster := realzk.Start(t, threeMembers(sampleTick)...)
	ctx, dir := t.Context(), "/"+strings.Repeat("n", 3999)
	fill := func(c zkclient.Client, size int) {
		for i := range size / len(dir) {
			_, err := c.Create(fmt.Sprintf("%s%04d", dir[:len(dir)-8], i), nil, zk.FlagEphemeral, anyone)
			check(t, err)
		}
	}
	takesWrites := func() error {
		ctx, cancel := context.WithTimeout(ctx, 2*usualTimeout)
		defer cancel()
		c, err := zkclient.Connect(ctx, cluster.Addrs(), usualTimeout)
		if err == nil {
			defer c.Close()
			err = recipes.CreatePath(ctx, c, "/"+c.UniqueID())
		}
		return err
	}

	c := connect(t, cluster.Addrs(), usualTimeout)
	var err error
	for i := 0; err == nil; i++ {
		_, err = recipes.NewMutex(c, fmt.Sprint(dir, "/", i)).Lock(ctx)
	}
	if !errors.Is(err, recipes.ErrTooLarge) {
		t.Fatal(err)
	}
	fill(c, 1_080_000) // just short of where zkmem says that harm is done
	c.Close()
	check(t, takesWrites())
	for member := range cluster.Addrs() {
		cluster.Restart(member)
	}

	c = connect(t, cluster.Addrs(), usualTimeout)
	fill(c, 2_110_000) // just past it
	c.Close()
	time.Sleep(2 * usualTimeout) // That has cost one leader. The next expires the session.
	if err := takesWrites(); err == nil {
		t.Error("the cluster has survived a session that zkmem says it cannot")
	}
}

// narrow passes a megabyte a second in each direction.
type narrow struct{ net.Conn }

func (c narrow) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	time.Sleep(time.Duration(n) * time.Microsecond)
	return n, err
}

func (c narrow) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Microsecond)
	return c.Conn.Write(p)
}

func TestBulkTrafficOnANarrowLink(t *testing.T) {
	byHand(t)
	const items, size = 60, 400_000
	cluster := sampleEnsemble(t)
	h := newHolder(t, "holder", connectWith(t, cluster.Addrs(), usualTimeout, zkclient.WithDialer(func(network, address string, timeout time.Duration) (net.Conn, error) {
		conn, err := net.DialTimeout(network, address, timeout)
		return narrow{conn}, err
	})))
	check(t, h.lock(patient(t)))
	queue := recipes.NewQueue(h.client, h.path+"-queue")
	var putting sync.WaitGroup
	for range items {
		putting.Go(func() {
			if err := queue.Put(patient(t), make([]byte, size)); err != nil {
				t.Error(err)
			}
		})
	}
	putting.Wait()
	for nodes, err := range recipes.WatchTree(patient(t), h.client, h.path+"-queue/items") {
		if len(nodes) != items+1 {
			t.Errorf("%d nodes have arrived (%v)", len(nodes), err)
		}
		break
	}
	check(t, context.Cause(h.hold.Context()))
}
