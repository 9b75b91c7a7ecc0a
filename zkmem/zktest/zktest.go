// Package zktest runs one test body on either back end: zkmem by default, or a
// real cluster when ZKSIM_SERVERS is set.
//
//	zktest.Run(t, func(t *testing.T, env *zktest.Env) {
//		worker, observer := env.Client(), env.Client()
//		node, err := worker.Create(env.Path("worker"), nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
//		if err != nil {
//			t.Fatal(err)
//		}
//		env.Expire(worker.SessionID())
//		if _, err := observer.Sync(node); err != nil {
//			t.Fatal(err)
//		}
//		if found, _, err := observer.Exists(node); found {
//			t.Errorf("the node outlived its session (%v)", err)
//		}
//	})
//
// To run it on a cluster:
//
//	$ ZKSIM_SERVERS=zk1:2181,zk2:2181/chroot ZKSIM_DIGEST=user:password go test ./...
//
// A real cluster is never disturbed. The test writes under a fresh root, which
// is all that is removed; link faults are made in the test's own dialer; and a
// session is expired by closing it from a second connection.
package zktest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/bubble"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// clusterTimeout bounds a wait for a cluster that is there but does not serve, as in an election.
const clusterTimeout = 10 * time.Second

// Backend is what *zkmem.Server and a real cluster have in common; the methods
// are described on the first. Faults reach only the sessions of an [Env]'s own
// clients and of connections made through its Dial.
type Backend interface {
	Servers() []string
	Dial(network, address string, timeout time.Duration) (net.Conn, error)
	Expire(session int64) bool
	Disconnect(session int64) bool
	Partition(session int64) bool
	Heal(session int64) bool
}

// Env gives a test its clients, a root path and the session faults. It is safe
// for concurrent use.
type Env struct {
	Backend
	cfg     config
	t       testing.TB    // nil after Open
	memory  *zkmem.Server // nil on a real cluster
	cluster *cluster      // nil in memory
	root    string

	mu      sync.Mutex
	clients []zkclient.Client
	closed  bool
}

// New returns an Env that is closed when the test ends. A cluster that cannot
// be reached fails the test. Inside testing/synctest only memory works; see [Run].
func New(t testing.TB, opts ...Option) *Env {
	t.Helper()
	e, err := Open(t.Context(), opts...)
	if err != nil {
		t.Fatal(err)
	}
	e.t = t
	t.Cleanup(func() {
		if err := e.Close(); err != nil {
			t.Error(err)
		}
	})
	return e
}

// Run calls test with a new Env. In memory it does so inside testing/synctest,
// where waiting for a timeout takes no real time.
func Run(t *testing.T, test func(*testing.T, *Env), opts ...Option) {
	t.Helper()
	body := func(t *testing.T) { test(t, New(t, opts...)) }
	if newConfig(opts).real {
		body(t)
	} else {
		synctest.Test(t, body)
	}
}

// Open is [New] for a program that is not a test. The caller must call Close.
func Open(ctx context.Context, opts ...Option) (*Env, error) {
	e := &Env{cfg: newConfig(opts)}
	chroot, err := e.start(ctx)
	if err == nil {
		e.root = chroot + "/zksim-" + strings.ToLower(rand.Text()[:16])
		err = e.makeRoot(ctx)
	}
	if err != nil {
		if e.memory != nil {
			e.memory.Close()
		}
		return nil, fmt.Errorf("zktest: %w", err)
	}
	return e, nil
}

func (e *Env) start(ctx context.Context) (chroot string, err error) {
	if err := e.cfg.validate(); err != nil {
		return "", err
	}
	if !e.cfg.real {
		// With this tick the server grants the timeout as it is asked for.
		e.memory = zkmem.New(append([]zkmem.Option{zkmem.Tick(e.cfg.timeout / 5)}, e.cfg.server...)...)
		e.Backend = e.memory
		return "", nil
	}
	if bubble.Inside() {
		return "", errors.New("a real cluster cannot be used inside testing/synctest; Run opens a bubble only for memory")
	}
	servers, chroot, err := zkclient.ParseServers(e.cfg.servers)
	if err != nil {
		return "", err
	}
	tlsConfig, err := e.cfg.tlsConfig()
	if err != nil {
		return "", err
	}
	e.cluster = newCluster(servers, tlsConfig)
	e.Backend = e.cluster
	return chroot, e.cluster.checkReachable(ctx)
}

// Real reports whether the back end is a real cluster.
func (e *Env) Real() bool { return e.cluster != nil }

// Root is a node that exists, starts empty, and goes with all below it on Close.
func (e *Env) Root() string { return e.root }

// Path joins names to the root.
func (e *Env) Path(names ...string) string {
	return path.Join(e.root, path.Join("/", path.Join(names...)))
}

// Client is Connect for an Env from [New] or [Run]. An error fails the test.
func (e *Env) Client() zkclient.Client {
	if e.t == nil {
		panic("zktest: an Env from Open has no test to fail; use Connect")
	}
	e.t.Helper()
	c, err := e.Connect(context.Background())
	if err != nil {
		e.t.Fatal(err)
	}
	return c
}

// Connect returns a client with a session of its own and the Env's credentials.
// Close closes it, unless the caller has.
func (e *Env) Connect(ctx context.Context) (zkclient.Client, error) {
	c, err := e.connect(ctx, e.Dial)
	if err != nil {
		return nil, fmt.Errorf("zktest: %w", err)
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		c.Close()
		return nil, fmt.Errorf("zktest: connect: %w", net.ErrClosed)
	}
	e.clients = slices.DeleteFunc(e.clients, func(c zkclient.Client) bool { return c.Status().Closed })
	e.clients = append(e.clients, c)
	return c, nil
}

func (e *Env) connect(ctx context.Context, dial zk.Dialer) (zkclient.Client, error) {
	if e.memory != nil && !e.cfg.stock {
		return e.connectFake(ctx)
	}
	opts := []zkclient.Option{zkclient.WithDialer(dial)}
	if e.cfg.digest != "" {
		opts = append(opts, zkclient.WithAuth("digest", []byte(e.cfg.digest)))
	}
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	return zkclient.Connect(ctx, e.Servers(), e.cfg.timeout, opts...)
}

func (e *Env) connectFake(ctx context.Context) (zkclient.Client, error) {
	c := e.memory.Connect(zkmem.SessionTimeout(e.cfg.timeout))
	if e.cfg.digest == "" {
		return c, nil
	}
	if err := retry(ctx, c, func(c zkclient.Conn) error { return c.AddAuth("digest", []byte(e.cfg.digest)) }); err != nil {
		c.Close()
		return nil, fmt.Errorf("add credentials: %w", err)
	}
	return c, nil
}

// Close heals every fault, closes every client and removes the root. Its error
// names what is left behind, any fault that could not be made, and zkmem.Server.Harm.
func (e *Env) Close() (err error) {
	e.mu.Lock()
	clients, wasClosed := e.clients, e.closed
	e.clients, e.closed = nil, true
	e.mu.Unlock()
	if wasClosed {
		return nil
	}
	e.Heal(zkmem.AllSessions)
	var closing sync.WaitGroup
	for _, c := range clients {
		closing.Go(c.Close)
	}
	closing.Wait()
	if e.memory != nil {
		e.memory.Close()
		err = e.memory.Harm()
	} else {
		err = errors.Join(e.cluster.close(), e.removeRoot())
	}
	if err != nil {
		return fmt.Errorf("zktest: %w", err)
	}
	return nil
}
