package zkmem_test

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func TestResetUndoesEveryFault(t *testing.T) {
	first, err := zkmem.ReadFixture(strings.NewReader(`{"version": 1, "nodes": {"/first": ""}}`))
	if err != nil {
		t.Fatal(err)
	}
	for name, harm := range map[string]func(*zkmem.Server){
		"stop":      (*zkmem.Server).Stop,
		"elect":     (*zkmem.Server).Elect,
		"depose":    func(s *zkmem.Server) { s.Depose() },
		"freeze":    func(s *zkmem.Server) { s.Member(1).Freeze() },
		"lag":       func(s *zkmem.Server) { s.Member(2).Lag() },
		"partition": func(s *zkmem.Server) { s.Partition(zkmem.AllSessions) },
		"inject":    func(s *zkmem.Server) { s.Inject(zkmem.Fault{Effect: zkmem.LoseRequest}) },
		"empty":     func(s *zkmem.Server) { _ = s.RestartEmpty() },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := zkmem.Start(t, zkmem.Ensemble(3), zkmem.ElectionTime(time.Minute), zkmem.From(first), zkmem.RecordCalls())
				old := srv.Connect()
				session := old.SessionID()
				_, _ = old.Create("/old", nil, 0, zk.WorldACL(zk.PermAll))
				harm(srv)
				if err := srv.Reset(); err != nil {
					t.Fatal(err)
				}
				if srv.Tree() != "/first\n" || srv.Leader() != 0 || len(srv.Calls()) > 0 || srv.Expire(session) {
					t.Fatalf("leader %d, calls %v, sessions %v, tree:\n%s", srv.Leader(), srv.Calls(), srv.Sessions(), srv.Tree())
				}
				start := time.Now()
				clients := []*zkmem.Client{srv.Connect(zkmem.OnMember(0)), srv.Connect(zkmem.OnMember(1)), srv.Connect(zkmem.OnMember(2))}
				if _, err := clients[0].Create("/new", nil, 0, zk.WorldACL(zk.PermAll)); err != nil {
					t.Fatal(err)
				}
				for i, c := range clients {
					if found, _, err := c.Exists("/new"); !found || time.Since(start) > 0 {
						t.Errorf("member %d: %v, %v after %v", i, found, err, time.Since(start))
					}
				}
			})
		})
	}
}

func TestAStoppedServerKeepsItsPort(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux can keep a port that refuses dials")
	}
	var stopped []*zkmem.Server
	for range 300 {
		srv := zkmem.Start(t)
		srv.Addr()
		srv.Stop()
		stopped = append(stopped, srv)
	}
	for range 300 {
		zkmem.Start(t).Addr()
	}
	for _, srv := range stopped {
		if _, err := net.Dial("tcp", srv.Addr()); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("a dial to a stopped server gave %v", err)
		}
		if err := srv.Restart(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestAnInjectionSkipsAndTells(t *testing.T) {
	srv := zkmem.Start(t)
	c := srv.Connect()
	session := c.SessionID()
	second := srv.Inject(zkmem.Fault{Op: zkmem.OpSet, Skip: 1, Effect: zkmem.LoseReply})
	fourth := srv.Inject(zkmem.Fault{Op: zkmem.OpSet, Skip: 3, Effect: zkmem.ExpireSession})
	withdrawn := srv.Inject(zkmem.Fault{Effect: zkmem.LoseRequest})
	if !withdrawn.Cancel() {
		t.Error("it was not waiting")
	}
	var got []string
	for range 4 {
		_, err := c.Set("/", nil, -1)
		got = append(got, fmt.Sprint(err == nil, second.Fired(), fourth.Fired()))
	}
	if want := "[true false false false true false true true false false true true]"; fmt.Sprint(got) != want {
		t.Errorf("got %v", got)
	}
	<-fourth.Reached()
	if _, stat, _ := srv.Connect().Get("/"); stat.Version != 3 || srv.Expire(session) || second.Cancel() || withdrawn.Fired() {
		t.Errorf("version %d, sessions %v", stat.Version, srv.Sessions())
	}
}

func TestWhatCouldNeverMatchIsRefused(t *testing.T) {
	srv := zkmem.Start(t)
	for _, path := range []string{"/app/", "app", "", "/a//b", "/a/.."} {
		for _, err := range []error{
			srv.WaitForNode(t.Context(), path), srv.WaitForNoNode(t.Context(), path),
			srv.WaitForChildren(t.Context(), path, 0), srv.WaitForWatch(t.Context(), path),
		} {
			if err == nil || !strings.Contains(err.Error(), "no node can have the path") {
				t.Errorf("%q: %v", path, err)
			}
		}
	}
	if srv.WaitForChildren(t.Context(), "/", -1) == nil {
		t.Error("it waited for -1 children")
	}
	for cause, call := range map[string]func(){
		`no op "setData"`:    func() { srv.Inject(zkmem.Fault{Op: "setData", Effect: zkmem.LoseReply}) },
		`no op "ping"`:       func() { srv.Hold(zkmem.Fault{Op: "ping"}) },
		"start with a slash": func() { srv.Inject(zkmem.Fault{Path: "app", Effect: zkmem.LoseReply}) },
		"has no path":        func() { srv.Hold(zkmem.Fault{Op: zkmem.OpClose, Path: "/app"}) },
		"not be negative":    func() { srv.Hold(zkmem.Fault{Skip: -1}) },
		`path "/app/"`:       func() { srv.Owner("/app/") },
		`path "app"`:         func() { srv.Watches("app") },
	} {
		wantPanic(t, cause, call)
	}
}

// BenchmarkReset times only the reset of a server that has been used.
func BenchmarkReset(b *testing.B) {
	srv := zkmem.Start(b)
	srv.Addr()
	var spent time.Duration
	for b.Loop() {
		c := srv.Connect()
		if _, err := c.Create("/used", nil, 0, zk.WorldACL(zk.PermAll)); err != nil {
			b.Fatal(err)
		}
		c.Close()
		start := time.Now()
		if err := srv.Reset(); err != nil {
			b.Fatal(err)
		}
		spent += time.Since(start)
	}
	b.ReportMetric(float64(spent)/float64(b.N), "ns/op")
}
