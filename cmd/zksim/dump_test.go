package main

import (
	"io"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

func TestDump(t *testing.T) {
	t.Run("zkmem", func(t *testing.T) { testDump(t, zkmem.Start(t).Addr()) })
	t.Run("real", func(t *testing.T) { testDump(t, realzk.Start(t).Addrs()[0]) })
}

func testDump(t *testing.T, addr string) {
	t.Setenv("ZKSIM_DIGEST", "")
	env := zktest.New(t, zktest.Servers(addr), zktest.Digest("ann:secret"))
	c, open := env.Client(), zk.WorldACL(zk.PermAll)
	_, err := c.Multi(
		&zk.CreateRequest{Path: env.Path("app"), Acl: open},
		&zk.CreateRequest{Path: env.Path("app/binary"), Data: []byte{0, 255}, Acl: open},
		&zk.CreateRequest{Path: env.Path("app/private"), Data: []byte("key"), Acl: zk.AuthACL(zk.PermAll)},
		&zk.CreateRequest{Path: env.Path("app/worker"), Acl: open, Flags: zk.FlagEphemeral})
	if err != nil {
		t.Fatal(err)
	}
	dump := func(wantTree, wantNotes string, complete bool, args ...string) *zkmem.Server {
		t.Helper()
		var stdout, stderr strings.Builder
		dumpErr := executeTo(t.Context(), &stdout, &stderr, append([]string{"dump", "--servers", addr + env.Root(), "/app/"}, args...)...)
		snapshot, err := zkmem.ReadFixture(strings.NewReader(stdout.String()))
		if err != nil {
			t.Fatal(dumpErr, err)
		}
		srv := zkmem.Start(t, zkmem.From(snapshot))
		if srv.Tree() != wantTree || stderr.String() != wantNotes || (dumpErr == nil) != complete {
			t.Errorf("dumped\n%swith the notes\n%sand the error %v", srv.Tree(), &stderr, dumpErr)
		}
		return srv
	}

	const public, ephemeral = "/app\n/app/binary \"\\x00\\xff\"\n", "/app/worker: left out, as it is ephemeral\n"
	dump(public, "/app/private: left out with all below it, as reading it needs other credentials\n"+ephemeral, false)
	dump(public+"/app/private \"key\"\n", ephemeral, true, "--digest=ann:secret")
	t.Setenv("ZKSIM_DIGEST", "ann:secret")
	loaded := dump(public+"/app/private \"key\"\n", ephemeral, true).Connect()
	if next, err := loaded.Create("/app/n-", nil, zk.FlagSequence, open); next != "/app/n-0000000003" {
		t.Errorf("the next sequential node: %q, %v", next, err)
	}
}

func TestDumpRefusals(t *testing.T) {
	srv, stopped := zkmem.Start(t), zkmem.Start(t)
	t.Setenv("ZKSIM_SERVERS", srv.Addr())
	down := stopped.Addr()
	stopped.Stop()
	wantRefusals(t, "dump", map[string][]string{
		"--servers is required": {"/"},
		"takes one PATH":        {"--servers", srv.Addr(), "app"},
		"invalid path":          {"--servers", srv.Addr(), "/a//b"},
		"/missing: zk: node":    {"--servers", srv.Addr(), "/missing"},
		"not a host:port":       {"--servers", srv.Addr() + ",", "/"},
		"user:password":         {"--servers", srv.Addr(), "--digest=secret", "/"},
		"must be positive":      {"--servers", srv.Addr(), "--timeout=0", "/"},
		"no session on " + down: {"--servers", down, "--timeout=50ms", "/"},
	})
	_, full := io.Pipe()
	full.Close()
	if executeTo(t.Context(), full, io.Discard, "dump", "--servers", srv.Addr(), "/") == nil {
		t.Error("a failed write went unreported")
	}
}
