package zkmem_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"net"
	"runtime"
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

func TestNoMemoryIsSharedWithACaller(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		var given []func() // each spoils something that was passed in or handed out
		text := func(b []byte) []byte { given = append(given, func() { clear(b) }); return b }
		acl := func(a []zk.ACL) []zk.ACL { given = append(given, func() { clear(a) }); return a }
		paths := []string{"/create", "/set", "/multi", "/multi-set"}

		noError(t, c.AddAuth("digest", text([]byte("ann:secret"))))
		private := zk.DigestACL(zk.PermAll, "ann", "secret")
		_, err := c.Create("/create", text([]byte("data")), 0, acl(slices.Clone(private)))
		noError(t, err)
		_, err = c.Multi(
			&zk.CreateRequest{Path: "/multi", Data: text([]byte("data")), Acl: acl(slices.Clone(private))},
			&zk.CreateRequest{Path: "/set", Acl: open},
			&zk.CreateRequest{Path: "/multi-set", Acl: acl(zk.WorldACL(zk.PermAll))},
			&zk.SetDataRequest{Path: "/multi-set", Data: text([]byte("data"))})
		noError(t, err)
		_, err = c.Set("/set", text([]byte("data")), -1)
		noError(t, err)
		_, err = c.SetACL("/set", acl(slices.Clone(private)), -1)
		noError(t, err)

		read := func() (all string) {
			for _, path := range paths {
				data, _, err := c.Get(path)
				noError(t, err)
				entries, _, err := c.GetACL(path)
				noError(t, err)
				all += fmt.Sprintln(string(text(data)), acl(entries))
			}
			names, _, err := c.Children("/")
			noError(t, err)
			defer clear(names)
			return all + fmt.Sprint(names)
		}
		before := read()
		for _, call := range r.Calls() {
			text(call.Data)
		}
		for _, spoil := range given {
			spoil()
		}
		r.Disconnect(c.SessionID())
		synctest.Wait()
		wantEqual(t, "the nodes", read(), before)
		wantEqual(t, "the recorded data", string(r.Calls()[1].Data), "data")
	}, zkmem.RecordCalls())
}

// The bubble fails the test if a goroutine is left.
func TestCloseWakesEveryCall(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		cut, held, delayed := r.client(), r.client(), r.client()
		r.Partition(cut.SessionID())
		r.Hold(zkmem.Fault{Path: "/held"})
		r.Inject(zkmem.Fault{Path: "/delayed", Effect: zkmem.Delay, Delay: time.Hour})
		calls := []<-chan error{
			inBackground(creating(cut, "/cut")), inBackground(creating(held, "/held")), inBackground(creating(delayed, "/delayed")),
		}
		wait := inBackground(func() error { return r.WaitForNode(context.Background(), "/never") })

		start := time.Now()
		r.Close()
		for _, call := range calls {
			wantError(t, <-call, zk.ErrConnectionClosed)
		}
		wantError(t, <-wait, net.ErrClosed)
		wantEqual(t, "time", time.Since(start), 0)
		wantEqual(t, "connections", r.Connections(), 0)
		wantError(t, r.Restart(), net.ErrClosed)
		_, err := r.Listen("127.0.0.1:0")
		wantError(t, err, net.ErrClosed)
	})
}

func TestCloseClosesFakes(t *testing.T) {
	oneDoor(t, false, func(t *testing.T, r *rig) {
		c := r.client()
		watch, lease := watchNode(t, c, "/a"), takeLease(t, c)
		r.Close()
		wantError(t, wantEvent(t, watch, zk.EventNotWatching).Err, zk.ErrClosing)
		wantError(t, context.Cause(lease), zk.ErrClosing)
		for _, c := range []zkclient.Client{c, r.client()} {
			wantEqual(t, "closed", c.Status().Closed, true)
			wantError(t, creating(c, "/a")(), zk.ErrConnectionClosed)
		}
	})
}

func TestClientClose(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/owned", "", zk.FlagEphemeral)
		own, unrelated, states := watchNode(t, c, "/owned"), watchNode(t, c, "/other"), followStates(t, c)
		c.Close()
		c.Close()
		r.wantTree("")
		wantEvent(t, own, zk.EventNodeDeleted)
		wantError(t, wantEvent(t, unrelated, zk.EventNotWatching).Err, zk.ErrClosing)
		wantEqual(t, "states", states(), []zk.State{zk.StateDisconnected})
		wantError(t, creating(c, "/a")(), zk.ErrConnectionClosed)
		wantEqual(t, "sessions and connections", []int{len(r.Sessions()), r.Connections()}, []int{0, 0})
		<-c.Status().Changed
	})
}

func TestPacketLimit(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		largest := 1<<20 - 1 - (len(setFrame("/", "")) - 4)
		for size, want := range map[int]error{largest: nil, largest + 1: zk.ErrConnectionClosed, 2 << 20: zk.ErrShortBuffer} {
			_, err := c.Set("/", make([]byte, size), -1)
			wantError(t, err, want)
			synctest.Wait()
		}
		_, stat, err := c.Get("/")
		noError(t, err)
		wantEqual(t, "the data's length", int(stat.DataLength), largest)
	})
}

func TestOptions(t *testing.T) {
	super := zk.DigestACL(0, "root", "secret")[0].ID
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		wantEqual(t, "the granted timeout", c.Status().Timeout, 20*100*time.Millisecond)
		if _, err := c.CreateTTL("/ttl", nil, zk.FlagTTL, open, time.Second); err == nil {
			t.Error("made a TTL node")
		}
		_, err := c.Create("/sealed", []byte("x"), 0, zk.WorldACL(0))
		noError(t, err)
		noError(t, c.AddAuth("digest", []byte("root:secret")))
		wantData(t, c, "/sealed", "x")
	}, zkmem.Tick(100*time.Millisecond), zkmem.NoTTLNodes(), zkmem.SuperDigest(super))
}

func TestContainersAndTTLNodesGoWithinATick(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		_, err := c.CreateContainer("/box", nil, zk.FlagContainer, open)
		noError(t, err)
		_, err = c.CreateTTL("/ttl", nil, zk.FlagTTL, open, time.Minute)
		noError(t, err)
		pause(time.Minute)
		r.wantTree("/box (container)\n/ttl (ttl 60000ms)\n")
		noError(t, c.Delete(makeNode(t, c, "/box/a", "", 0), -1))
		pause(defaultTick)
		r.wantTree("")
	})
}

func TestLogKeepsCredentialsOut(t *testing.T) {
	var log bytes.Buffer
	srv := zkmem.Start(t, zkmem.Logger(slog.New(slog.NewTextHandler(&log, &slog.HandlerOptions{Level: slog.LevelDebug}))))
	c := srv.Connect()
	noError(t, c.AddAuth("digest", []byte("ann:secret")))
	makeNode(t, c, "/a", "", 0)
	if text := log.String(); strings.Contains(text, "secret") || !strings.Contains(text, "created /a") {
		t.Error(text)
	}
}

func connectTCP(t testing.TB, servers ...string) zkclient.Client {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := zkclient.Connect(ctx, slices.Repeat(servers, 3), 40*time.Second)
	noError(t, err)
	t.Cleanup(c.Close)
	return c
}

func TestAllDoorsAtOnce(t *testing.T) {
	srv := zkmem.Start(t)
	piped, err := zkclient.Connect(t.Context(), srv.Servers(), time.Minute, zkclient.WithDialer(srv.Dial))
	noError(t, err)
	defer piped.Close()
	var writers sync.WaitGroup
	for _, c := range slices.Repeat([]zkclient.Client{srv.Connect(), piped, connectTCP(t, srv.Addr())}, 4) {
		writers.Go(func() {
			for range 50 {
				if _, err := c.Set("/", nil, -1); err != nil {
					t.Error(err)
				}
				srv.Snapshot()
			}
		})
	}
	writers.Wait()
	wantEqual(t, "the version", setData(t, piped, "/", "").Version, 3*4*50+1)
}

func TestTCPRestartsOnTheSamePort(t *testing.T) {
	srv := zkmem.Start(t)
	addr := srv.Addr()
	c := connectTCP(t, addr)
	makeNode(t, c, "/owned", "x", zk.FlagEphemeral)
	connected := c.Status()
	noError(t, srv.Restart())
	<-connected.Changed
	status, err := zkclient.AwaitSession(t.Context(), c)
	noError(t, err)
	wantEqual(t, "the session", status.SessionID, connected.SessionID)
	wantEqual(t, "the address", srv.Addr(), addr)
	wantData(t, c, "/owned", "x")
	c.Close()

	srv.Stop()
	squatter, err := net.Listen("tcp", addr)
	noError(t, err)
	defer squatter.Close()
	if err := srv.Restart(); err == nil || !strings.Contains(err.Error(), addr) {
		t.Errorf("a restart on a port that was taken: %v", err)
	}
}

// serverGoroutines returns the stacks of those that run a server's code.
func serverGoroutines() (stacks []string) {
	all := make([]byte, 16<<20)
	for stack := range strings.SplitSeq(string(all[:runtime.Stack(all, true)]), "\n\n") {
		// A timer's goroutine may be on its way out.
		if strings.Contains(stack, "zksim/internal/server/server.") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

func TestCloseEndsTCPGoroutines(t *testing.T) {
	srv := zkmem.Start(t)
	makeNode(t, srv.Connect(), "/big", strings.Repeat("x", 500<<10), 0)
	silent, notReading := dialRawTCP(t, srv), dialRawTCP(t, srv).greeted()
	notReading.send(bytes.Repeat(getFrame("/big"), 2000))
	notReading.frame()
	for range 50 {
		dialRawTCP(t, srv).greeted()
	}
	if len(serverGoroutines()) < 2 {
		t.Fatal("found no goroutine to look for")
	}
	srv.Close()
	wantEqual(t, "goroutines", serverGoroutines(), nil)
	silent.wantHangUp()
}
