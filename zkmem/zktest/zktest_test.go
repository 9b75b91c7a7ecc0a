package zktest_test

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

const tick = 100 * time.Millisecond

var open = zk.WorldACL(zk.PermAll)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func create(t *testing.T, c zkclient.Conn, path string, flags int32, acl []zk.ACL) {
	t.Helper()
	_, err := c.Create(path, nil, flags, acl)
	must(t, err)
}

// awaitAfter makes a fault, and waits until c has gone through the given states.
func awaitAfter(t *testing.T, c zkclient.Client, fault func(int64) bool, session int64, states ...zk.State) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	events := c.SessionEvents(ctx)
	if !fault(session) {
		t.Fatal("the fault found no session")
	}
	for event := range events {
		if event.State == states[0] {
			states = states[1:]
			if len(states) == 0 {
				return
			}
		}
	}
	t.Fatalf("never reached %v", states)
}

func testFaults(t *testing.T, env *zktest.Env) {
	c, other := env.Client(), env.Client()
	own := func() (int64, <-chan zk.Event) {
		create(t, c, env.Path("owned"), zk.FlagEphemeral, open)
		_, err := other.Sync(env.Root())
		must(t, err)
		_, _, gone, err := other.GetW(env.Path("owned"))
		must(t, err)
		return c.SessionID(), gone
	}

	first, gone := own()
	awaitAfter(t, c, env.Disconnect, first, zk.StateDisconnected, zk.StateHasSession)
	if c.SessionID() != first {
		t.Fatal("a disconnect ended the session")
	}
	awaitAfter(t, c, env.Expire, first, zk.StateExpired, zk.StateHasSession)
	if event := <-gone; event.Type != zk.EventNodeDeleted {
		t.Fatalf("after Expire: %v", event)
	}
	if env.Expire(first) || env.Partition(first) || env.Heal(first) {
		t.Fatal("a fault found a session that has ended")
	}

	second, gone := own()
	awaitAfter(t, c, env.Partition, second, zk.StateDisconnected)
	if event := <-gone; event.Type != zk.EventNodeDeleted {
		t.Fatalf("after Partition: %v", event)
	}
	if c.SessionID() != second {
		t.Fatal("news of the expiry crossed the partition")
	}
	awaitAfter(t, c, env.Heal, second, zk.StateExpired, zk.StateHasSession)
	own()
}

func TestFaults(t *testing.T) {
	t.Run("fake", func(t *testing.T) { zktest.Run(t, testFaults, zktest.InMemory()) })
	t.Run("stock", func(t *testing.T) { zktest.Run(t, testFaults, zktest.InMemory(), zktest.StockClient()) })
	t.Run("relayed", func(t *testing.T) {
		t.Parallel()
		srv := zkmem.Start(t, zkmem.Tick(tick), zkmem.Ensemble(3))
		zktest.Run(t, testFaults, zktest.Servers(srv.Addrs()...), zktest.SessionTimeout(20*tick))
	})
	t.Run("real", func(t *testing.T) {
		t.Parallel()
		cluster := zktest.Servers(realzk.Start(t, realzk.Members(3), realzk.Tick(2*tick)).Addrs()...)
		t.Run("faults", func(t *testing.T) { zktest.Run(t, testFaults, cluster, zktest.SessionTimeout(20*tick)) })
		env := zktest.New(t, cluster)
		if top, _, err := env.Client().Children("/"); len(top) != 2 {
			t.Errorf("beside /zookeeper and %s there is %v (%v)", env.Root(), top, err)
		}
	})
}

func TestFaultsSpareOtherSessions(t *testing.T) {
	srv := zkmem.Start(t)
	bystander := srv.Connect()
	env := zktest.New(t, zktest.Servers(srv.Addr()))
	c := env.Client()
	if env.Expire(bystander.SessionID()) {
		t.Error("expired a session that is not the test's")
	}
	before := bystander.SessionID()
	awaitAfter(t, c, env.Expire, zkmem.AllSessions, zk.StateExpired)
	if bystander.SessionID() != before {
		t.Error("AllSessions reached beyond the test's own")
	}
}

func TestPartitionHoldsARequestUntilHeal(t *testing.T) {
	srv := zkmem.Start(t)
	env := zktest.New(t, zktest.Servers(srv.Addr()), zktest.SessionTimeout(time.Minute))
	c := env.Client()
	env.Partition(c.SessionID())
	created := make(chan error, 1)
	go func() {
		_, err := c.Create(env.Path("late"), nil, 0, open)
		created <- err
	}()
	select {
	case err := <-created:
		t.Fatalf("a create through a partition: %v", err)
	case <-time.After(tick): // On a slow machine this proves less, but cannot fail.
	}
	if strings.Contains(srv.Tree(), "late") {
		t.Fatal("the request crossed the partition")
	}
	env.Heal(c.SessionID())
	must(t, <-created)
}

func TestRemovesOnlyItsOwnRoot(t *testing.T) {
	srv := zkmem.Start(t)
	admin := srv.Connect()
	must(t, admin.AddAuth("digest", []byte("ci:secret")))
	create(t, admin, "/team", 0, zk.DigestACL(zk.PermAll, "ci", "secret"))
	create(t, admin, "/team/zksim-other", 0, open)
	before := srv.Tree()

	t.Setenv("ZKSIM_SERVERS", srv.Addr()+"/team")
	t.Setenv("ZKSIM_DIGEST", "ci:secret")
	env, err := zktest.Open(t.Context())
	must(t, err)
	if !env.Real() || !strings.HasPrefix(env.Path("../../x"), env.Root()) || !strings.HasPrefix(env.Root(), "/team/") {
		t.Fatalf("real: %v, root %s, a path: %s", env.Real(), env.Root(), env.Path("../../x"))
	}
	c, err := env.Connect(t.Context())
	must(t, err)
	create(t, c, env.Path("guarded"), 0, zk.WorldACL(zk.PermCreate|zk.PermAdmin))
	create(t, c, env.Path("guarded", "child"), 0, open)
	create(t, c, env.Path("owned"), zk.FlagEphemeral, open)
	env.Partition(zkmem.AllSessions)
	srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Path: env.Path("guarded", "child"), Effect: zkmem.ReturnError, Err: zk.ErrNoAuth})
	srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Effect: zkmem.LoseReply})

	must(t, env.Close())
	if after := srv.Tree(); after != before {
		t.Errorf("the tree was\n%sand is\n%s", before, after)
	}
	if _, err := env.Connect(expired(t)); err == nil {
		t.Error("connected after Close")
	}
}

func expired(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), tick)
	t.Cleanup(cancel)
	return ctx
}

func TestCloseNamesWhatIsLeft(t *testing.T) {
	srv := zkmem.Start(t)
	env, err := zktest.Open(t.Context(), zktest.Servers(srv.Addr()))
	must(t, err)
	c := srv.Connect()
	create(t, c, env.Path("sealed"), 0, zk.WorldACL(zk.PermCreate|zk.PermRead))
	create(t, c, env.Path("sealed", "child"), 0, open)
	create(t, c, env.Path("plain"), 0, open)
	if err := env.Close(); !errors.Is(err, zk.ErrNoAuth) || !strings.Contains(err.Error(), env.Path("sealed", "child")) {
		t.Errorf("Close: %v", err)
	}
	if strings.Contains(srv.Tree(), "plain") {
		t.Error("Close gave up at the first refusal")
	}
}

func TestOpenFailsClearly(t *testing.T) {
	srv := zkmem.Start(t)
	create(t, srv.Connect(), "/team", 0, zk.DigestACL(zk.PermAll, "ci", "secret"))
	stopped := zkmem.Start(t)
	down := stopped.Addr()
	stopped.Stop()
	mute, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer mute.Close()

	for want, opt := range map[string]zktest.Option{
		"cannot be reached":        zktest.Servers(down),
		"is not a host:port":       zktest.Servers(),
		"/missing must exist":      zktest.Servers(srv.Addr() + "/missing"),
		"other digest credentials": zktest.Servers(srv.Addr() + "/team"),
		"user:password":            zktest.Digest("secret"),
		"timeout must be":          zktest.SessionTimeout(0),
	} {
		if _, err := zktest.Open(t.Context(), zktest.InMemory(), opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := zktest.Open(expired(t), zktest.Servers(mute.Addr().String())); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("a server that never answers: %v", err)
	}
}
