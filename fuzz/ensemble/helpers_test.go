package ensemble

import (
	"context"
	"errors"
	"io"
	"log"
	"log/slog"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	// sampleTick is the tickTime in ZooKeeper's sample configuration.
	sampleTick = 2 * time.Second
	// patience bounds the wait for what must happen, on a busy machine too.
	patience = time.Minute
)

func threeMembers(tick time.Duration) []realzk.Option {
	return []realzk.Option{realzk.Members(3), realzk.Tick(tick), realzk.SyncLimit(realzk.SampleSyncLimit), realzk.Relayed()}
}

var sample = realzk.NewShared(threeMembers(sampleTick)...)

func TestMain(m *testing.M) {
	defer sample.Close()
	defer twinCluster.Close()
	m.Run()
}

// sampleEnsemble returns the shared ensemble, and mends it when the test ends.
func sampleEnsemble(t *testing.T) *realzk.Cluster {
	cluster := sample.Get(t)
	t.Cleanup(func() { mend(cluster) })
	return cluster
}

// mend ends every freeze and cut, and waits for the ensemble to settle.
func mend(cluster *realzk.Cluster) {
	for member := range cluster.Addrs() {
		cluster.Thaw(member)
	}
	cluster.Heal()
	cluster.Leader()
}

// addrs returns the addresses of the given members.
func addrs(cluster *realzk.Cluster, members ...int) []string {
	var chosen []string
	for _, member := range members {
		chosen = append(chosen, cluster.Addrs()[member])
	}
	return chosen
}

// patient returns a context that ends when patience has run out.
func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	return ctx
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// opener makes a client that has a session, and is closed when the test ends.
type opener func(t *testing.T, servers []string, timeout time.Duration) zkclient.Client

var openers = map[string]opener{"Connect": connect, "Wrap": wrap}

func connect(t *testing.T, servers []string, timeout time.Duration) zkclient.Client {
	t.Helper()
	return connectWith(t, servers, timeout)
}

func connectWith(t *testing.T, servers []string, timeout time.Duration, opts ...zkclient.Option) zkclient.Client {
	t.Helper()
	client, err := zkclient.Connect(patient(t), servers, timeout, opts...)
	check(t, err)
	t.Cleanup(client.Close)
	return client
}

func wrap(t *testing.T, servers []string, timeout time.Duration) zkclient.Client {
	t.Helper()
	conn, events, err := zk.Connect(servers, timeout, zk.WithLogger(log.New(io.Discard, "", 0)))
	check(t, err)
	ctx := patient(t)
	for conn.State() != zk.StateHasSession {
		select {
		case <-events:
		case <-ctx.Done():
			conn.Close()
			t.Fatalf("no session on %v", servers)
		}
	}
	client := zkclient.Wrap(conn, events, timeout)
	t.Cleanup(client.Close)
	return client
}

// holder is a client with a Mutex of its own.
type holder struct {
	name   string
	path   string
	client zkclient.Client
	hold   *recipes.Hold // nil before lock
}

func newHolder(t *testing.T, name string, client zkclient.Client) *holder {
	t.Helper()
	h := &holder{name: name, path: "/" + client.UniqueID(), client: client}
	check(t, recipes.CreatePath(patient(t), client, h.path))
	return h
}

func (h *holder) lock(ctx context.Context) (err error) {
	h.hold, err = recipes.NewMutex(h.client, h.path).Lock(ctx)
	return err
}

// throttleCounter counts the calls of recipes that were throttled.
type throttleCounter struct{ throttled atomic.Int64 }

func (h *throttleCounter) logger() *slog.Logger {
	count := func(_ []string, attr slog.Attr) slog.Attr {
		if err, ok := attr.Value.Any().(error); ok && errors.Is(err, zkclient.ErrThrottled) {
			h.throttled.Add(1)
		}
		return attr
	}
	return slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{Level: slog.LevelDebug, ReplaceAttr: count}))
}
