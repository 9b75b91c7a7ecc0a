package recipes_test

import (
	"context"
	"errors"
	"iter"
	"os"
	"path"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

const realTick = 500 * time.Millisecond

var realServer = realzk.NewShared(realzk.Tick(realTick))

func TestMain(m *testing.M) {
	debug.SetGCPercent(400) // The heap is small, and the crowds make much garbage.
	defer realServer.Close()
	m.Run()
}

// inCI asks for the long form of the slowest tests.
var inCI = os.Getenv("CI") == "true"

var anyone = zk.WorldACL(zk.PermAll)

// everywhere runs test on the fake (or on ZKSIM_SERVERS), on the stock client
// in memory, and on real ZooKeeper.
func everywhere(t *testing.T, test func(*testing.T, *zktest.Env), opts ...zktest.Option) {
	t.Run("fake", func(t *testing.T) { zktest.Run(t, test, opts...) })
	t.Run("stock", func(t *testing.T) { zktest.Run(t, test, append(opts, zktest.InMemory(), zktest.StockClient())...) })
	t.Run("real", func(t *testing.T) {
		zktest.Run(t, test, append(opts, zktest.Servers(realServer.Get(t).Addrs()...))...)
	})
}

// inMemory runs test in virtual time, on a server that records its calls.
func inMemory(t *testing.T, test func(*testing.T, *zkmem.Server)) {
	synctest.Test(t, func(t *testing.T) { test(t, zkmem.Start(t, zkmem.RecordCalls())) })
}

// onOneProcessor makes a long test in virtual time cheaper: its goroutines mostly wake each other.
func onOneProcessor(t *testing.T) {
	before := runtime.GOMAXPROCS(1)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// outcome is what a call returned.
type outcome[T any] struct {
	value T
	err   error
}

func got[T any](value T, err error) outcome[T] { return outcome[T]{value, err} }

func (o outcome[T]) must(t testing.TB) T {
	t.Helper()
	wantErr(t, o.err, nil)
	return o.value
}

func wantErr(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func wantEqual[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

// start makes a call in the background.
func start[T any](ctx context.Context, call func(context.Context) (T, error)) <-chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() { done <- got(call(ctx)) }()
	return done
}

// waiting is start for a call that must block, in virtual time.
func waiting[T any](ctx context.Context, t *testing.T, call func(context.Context) (T, error)) <-chan outcome[T] {
	t.Helper()
	done := start(ctx, call)
	wantBlocked(t, done)
	return done
}

func wantBlocked[T any](t *testing.T, done <-chan outcome[T]) {
	t.Helper()
	synctest.Wait()
	if len(done) > 0 {
		t.Fatalf("the call returned %+v, but should wait", <-done)
	}
}

// valueless fits a call that returns only an error to start and waiting.
func valueless(call func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, call(ctx) }
}

// awaitChildren blocks until a node has so many children.
func awaitChildren(t testing.TB, c zkclient.Client, node string, count int) {
	t.Helper()
	children := map[string]bool{}
	for changes, err := range recipes.WatchTree(t.Context(), c, node) {
		wantErr(t, err, nil)
		for _, n := range changes {
			children[n.Path] = true
			if !n.Exists() || path.Dir(n.Path) != node {
				delete(children, n.Path)
			}
		}
		if len(children) == count {
			return
		}
	}
}

// ephemerals returns the ephemeral nodes below root.
func ephemerals(t testing.TB, c zkclient.Client, root string) (paths []string) {
	t.Helper()
	for nodes, err := range recipes.WatchTree(t.Context(), c, root) {
		wantErr(t, err, nil)
		for _, n := range nodes {
			if n.Exists() && n.Stat.EphemeralOwner != 0 {
				paths = append(paths, n.Path)
			}
		}
		break
	}
	return paths
}

func wantNoEphemerals(t *testing.T, srv *zkmem.Server) {
	t.Helper()
	synctest.Wait()
	if strings.Contains(srv.Tree(), "(ephemeral") {
		t.Fatalf("nodes were left behind:\n%s", srv.Tree())
	}
}

// puller returns a function that waits for a watcher's next state.
func puller[T any](t *testing.T, states iter.Seq2[T, error]) func() T {
	next, stop := iter.Pull2(states)
	t.Cleanup(stop)
	return func() T {
		t.Helper()
		state, err, _ := next()
		wantErr(t, err, nil)
		return state
	}
}

// outlast cuts c off until its session has expired, in virtual time.
func outlast(srv *zkmem.Server, c zkclient.Client, meanwhile func()) {
	session := c.SessionID()
	srv.Partition(session)
	time.Sleep(2 * zkmem.DefaultSessionTimeout)
	meanwhile()
	srv.Heal(session)
	time.Sleep(zkmem.DefaultSessionTimeout)
}

// loseReplyAndSession applies c's next multi, but lets its session expire before the reply.
func loseReplyAndSession(srv *zkmem.Server, c zkclient.Client, path string) {
	session := c.SessionID()
	srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Path: path, Session: session, Effect: zkmem.LoseReply})
	gate := srv.Hold(zkmem.Fault{Op: zkmem.OpMulti, Path: path, Session: session})
	go func() {
		<-gate.Reached()
		srv.Expire(session)
		gate.Release()
	}()
}

// lock is any recipe that gives one hold at a time.
type lock struct {
	Lock, TryLock func(context.Context) (*recipes.Hold, error) // the second may be nil
}

type lockKind struct {
	name string
	fair bool
	make func(c zkclient.Client, path string, opts ...recipes.Option) lock
}

var lockKinds = []lockKind{
	{"Mutex", true, func(c zkclient.Client, path string, opts ...recipes.Option) lock {
		m := recipes.NewMutex(c, path, opts...)
		return lock{m.Lock, m.TryLock}
	}},
	{"SimpleLock", false, func(c zkclient.Client, path string, opts ...recipes.Option) lock {
		s := recipes.NewSimpleLock(c, path, opts...)
		return lock{s.Lock, s.TryLock}
	}},
	{"RWMutex", true, func(c zkclient.Client, path string, opts ...recipes.Option) lock {
		m := recipes.NewRWMutex(c, path, opts...)
		return lock{m.Lock, m.TryRLock}
	}},
	{"Semaphore", true, func(c zkclient.Client, path string, opts ...recipes.Option) lock {
		s := recipes.NewSemaphore(c, path, 1, opts...)
		return lock{s.Acquire, s.TryAcquire}
	}},
	{"Election", true, func(c zkclient.Client, path string, opts ...recipes.Option) lock {
		e := recipes.NewElection(c, path, opts...)
		return lock{Lock: func(ctx context.Context) (*recipes.Hold, error) { return e.Campaign(ctx, nil) }}
	}},
}

func eachLockEverywhere(t *testing.T, test func(*testing.T, *zktest.Env, lockKind), opts ...zktest.Option) {
	for _, kind := range lockKinds {
		t.Run(kind.name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, env *zktest.Env) { test(t, env, kind) }, opts...)
		})
	}
}

func eachLock(t *testing.T, test func(*testing.T, *zkmem.Server, lockKind)) {
	eachOf(t, lockKinds, test)
}

func eachFairLock(t *testing.T, test func(*testing.T, *zkmem.Server, lockKind)) {
	eachOf(t, slices.DeleteFunc(slices.Clone(lockKinds), func(k lockKind) bool { return !k.fair }), test)
}

func eachOf(t *testing.T, kinds []lockKind, test func(*testing.T, *zkmem.Server, lockKind)) {
	for _, kind := range kinds {
		t.Run(kind.name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) { test(t, srv, kind) })
		})
	}
}

// hold takes the lock at /lock.
func (k lockKind) hold(t *testing.T, c zkclient.Client) *recipes.Hold {
	t.Helper()
	return got(k.make(c, "/lock").Lock(t.Context())).must(t)
}

// wait queues for the lock at /lock, which must be taken.
func (k lockKind) wait(t *testing.T, c zkclient.Client) <-chan outcome[*recipes.Hold] {
	t.Helper()
	return waiting(t.Context(), t, k.make(c, "/lock").Lock)
}

func unlock(t testing.TB, hold *recipes.Hold) {
	t.Helper()
	wantErr(t, hold.Unlock(t.Context()), nil)
}

// wantInOrder checks that the waiters hold one after another.
func wantInOrder(t *testing.T, waiters ...<-chan outcome[*recipes.Hold]) {
	t.Helper()
	for i, waiter := range waiters {
		for _, later := range waiters[i+1:] {
			wantBlocked(t, later)
		}
		unlock(t, (<-waiter).must(t))
	}
}

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}
