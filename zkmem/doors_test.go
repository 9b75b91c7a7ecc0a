package zkmem_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	sessionTimeout    = zkmem.DefaultSessionTimeout
	heartbeatInterval = sessionTimeout * 27 / 100
	// silenceLimit is how long a client that has just connected bears a silent member.
	silenceLimit = heartbeatInterval + sessionTimeout/3
	leaseLength  = sessionTimeout * 95 / 100
	defaultTick  = 2 * time.Second
)

var open = zk.WorldACL(zk.PermAll)

// rig is a server in a bubble, and one way into it.
type rig struct {
	*zkmem.Server
	t     *testing.T
	stock bool
}

// bothDoors runs test with fakes, and again with stock clients.
func bothDoors(t *testing.T, test func(*testing.T, *rig), opts ...zkmem.Option) {
	t.Run("fake", func(t *testing.T) { oneDoor(t, false, test, opts...) })
	t.Run("stock", func(t *testing.T) { oneDoor(t, true, test, opts...) })
}

func oneDoor(t *testing.T, stock bool, test func(*testing.T, *rig), opts ...zkmem.Option) {
	synctest.Test(t, func(t *testing.T) { test(t, &rig{zkmem.Start(t, opts...), t, stock}) })
}

func (r *rig) client() zkclient.Client { return r.clientOn(0) }

// clientOn returns a client that takes the members in turn from the given one, by either door.
func (r *rig) clientOn(member int) zkclient.Client {
	r.t.Helper()
	if !r.stock {
		return r.Connect(zkmem.OnMember(member))
	}
	servers := r.Servers()
	c, err := zkclient.Connect(r.t.Context(), servers, sessionTimeout,
		zkclient.WithDialer(func(network, _ string, timeout time.Duration) (net.Conn, error) {
			member++
			return r.Dial(network, servers[(member-1)%len(servers)], timeout)
		}))
	noError(r.t, err)
	r.t.Cleanup(c.Close)
	return c
}

func (r *rig) wantTree(want string) {
	r.t.Helper()
	synctest.Wait()
	wantEqual(r.t, "the tree", r.Tree(), want)
}

func (r *rig) session(id int64) (zkmem.Session, bool) {
	synctest.Wait()
	sessions := r.Sessions()
	if i := slices.IndexFunc(sessions, func(s zkmem.Session) bool { return s.ID == id }); i >= 0 {
		return sessions[i], true
	}
	return zkmem.Session{}, false
}

func (r *rig) alive(id int64) bool {
	_, alive := r.session(id)
	return alive
}

func noError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Fatalf("got the error %v, want %v", got, want)
	}
}

func wantEqual[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantPanic(t testing.TB, cause string, call func()) {
	t.Helper()
	defer func() {
		if got := fmt.Sprint(recover()); !strings.Contains(got, cause) {
			t.Errorf("got the panic %q, want %q", got, cause)
		}
	}()
	call()
}

func makeNode(t testing.TB, c zkclient.Conn, path, data string, flags int32) string {
	t.Helper()
	created, err := c.Create(path, []byte(data), flags, open)
	noError(t, err)
	return created
}

func setData(t testing.TB, c zkclient.Conn, path, data string) *zk.Stat {
	t.Helper()
	stat, err := c.Set(path, []byte(data), -1)
	noError(t, err)
	return stat
}

func wantData(t testing.TB, c zkclient.Conn, path, want string) {
	t.Helper()
	data, _, err := c.Get(path)
	noError(t, err)
	wantEqual(t, "the data of "+path, string(data), want)
}

func watchNode(t testing.TB, c zkclient.Conn, path string) <-chan zk.Event {
	t.Helper()
	_, _, events, err := c.ExistsW(path)
	noError(t, err)
	return events
}

// wantEvent checks what a watch has by now: one event and the end, or with a zero want nothing.
func wantEvent(t testing.TB, events <-chan zk.Event, want zk.EventType) (event zk.Event) {
	t.Helper()
	synctest.Wait()
	select {
	case event = <-events:
		if _, more := <-events; more {
			t.Fatal("a watch fired twice")
		}
	default:
	}
	wantEqual(t, "the event", event.Type, want)
	return event
}

// pause lets virtual time pass, and all that is due by then happen.
func pause(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// inBackground starts a call, and returns once it has finished or is blocked.
func inBackground(call func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- call() }()
	synctest.Wait()
	return result
}

func wantBlocked(t testing.TB, result <-chan error) {
	t.Helper()
	synctest.Wait()
	if len(result) > 0 {
		t.Fatalf("the call returned %v, but should wait", <-result)
	}
}

func creating(c zkclient.Conn, path string) func() error {
	return func() error {
		_, err := c.Create(path, nil, zk.FlagPersistent, open)
		return err
	}
}

// followStates returns a function that gives the states c has gone through since the last call.
func followStates(t *testing.T, c zkclient.Client) func() []zk.State {
	var mu sync.Mutex
	var states []zk.State
	events := c.SessionEvents(t.Context())
	go func() {
		for event := range events {
			mu.Lock()
			states = append(states, event.State)
			mu.Unlock()
		}
	}()
	return func() (since []zk.State) {
		synctest.Wait()
		mu.Lock()
		defer mu.Unlock()
		since, states = states, nil
		return since
	}
}

// takeLease follows the documented steps.
func takeLease(t testing.TB, c zkclient.Client) context.Context {
	t.Helper()
	lease, release := c.Lease(c.SessionID())
	if lease.Err() != nil {
		_, err := c.Sync("/")
		noError(t, err)
		lease, release = c.Lease(c.SessionID())
	}
	t.Cleanup(func() { release(nil) })
	noError(t, context.Cause(lease))
	return lease
}
