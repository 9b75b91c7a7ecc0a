package main

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

func TestTreeAndLocks(t *testing.T) {
	t.Run("real", func(t *testing.T) {
		testTreeAndLocks(t, realzk.Start(t).Addrs()[0], func() []zkmem.Call { return nil })
	})
	t.Run("zkmem", func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.RecordCalls())
		testTreeAndLocks(t, srv.Addr(), srv.Calls)
	})
}

func testTreeAndLocks(t *testing.T, addr string, calls func() []zkmem.Call) {
	t.Setenv("ZKSIM_DIGEST", "")
	env := zktest.New(t, zktest.Servers(addr))
	ctx, c, open := t.Context(), env.Client(), zk.WorldACL(zk.PermAll)
	made := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	contend := func(node, data string) {
		made(c.Create(env.Path(node), []byte(data), zk.FlagEphemeralSequential, open))
	}
	made(recipes.NewMutex(c, env.Path("job")).Lock(ctx))
	contend("job/0123__lock__", "kazoo\x1b[2J")
	made(recipes.NewRWMutex(c, env.Path("rw"), recipes.WithData([]byte("reader"))).RLock(ctx))
	contend("rw/_c_1-lock-", "writer")
	contend("rw/_c_0-read-lock-", "late")
	for range 2 {
		made(recipes.NewSemaphore(c, env.Path("two"), 2, recipes.WithData(nil)).Acquire(ctx))
	}
	contend("two/_c_2-of-2-lock-", "third")
	made(nil, recipes.NewQueue(c, env.Path("q")).Put(ctx, []byte(strings.Repeat("x", 1000))))
	made(recipes.NewQueue(c, env.Path("q")).Take(ctx))
	made(recipes.NewGroup(c, env.Path("group")).Join(ctx, "no-lock", nil))
	made(c.Create(env.Path("private"), nil, 0, zk.WorldACL(zk.PermAdmin)))

	host, _ := os.Hostname()
	names := strings.NewReplacer(fmt.Sprintf("host=%s pid=%d", host, os.Getpid()), "ME", fmt.Sprintf("%#x", uint64(c.SessionID())), "SESSION")
	run := func(wantOut, wantErr string, args ...string) {
		t.Helper()
		var stdout, stderr strings.Builder
		before := len(calls())
		made(nil, executeTo(ctx, &stdout, &stderr, append(args, "--servers", addr+env.Root())...))
		out := regexp.MustCompile(`[0-9a-f]{32}`).ReplaceAllString(names.Replace(stdout.String()), "ID")
		out = regexp.MustCompile(`  +(\d+s +)?`).ReplaceAllString(out, " | ")
		if out != wantOut || stderr.String() != wantErr {
			t.Errorf("%v printed\n%s%s", args, out, &stderr)
		}
		for _, call := range calls()[before:] {
			if call.Watch || !slices.Contains([]zkmem.Op{zkmem.OpChildren, zkmem.OpGet, zkmem.OpSync, zkmem.OpClose}, call.Op) {
				t.Errorf("%v made the call %v", args, call)
			}
		}
	}
	run(`LOCK | STATE | AGE | SESSION | WHO | NODE
/job | holds | SESSION | "ME" | _c_ID-lock-0000000000
/job | waits | SESSION | "kazoo\x1b[2J" | 0123__lock__0000000001
/q/items/item-0000000000 | holds | SESSION | "ME" | holder
/rw | reads | SESSION | "reader" | _c_ID-read-lock-0000000000
/rw | waits | SESSION | "writer" | _c_1-lock-0000000001
/rw | waits to read | SESSION | "late" | _c_0-read-lock-0000000002
/two | holds | SESSION | - | _c_ID-of-2-lock-0000000000
/two | holds | SESSION | - | _c_ID-of-2-lock-0000000001
/two | waits | SESSION | "third" | _c_2-of-2-lock-0000000002
`, "/private: no permission to read it, or to look for locks below it\n", "locks")
	run(`PATH | AGE | OWNER | DATA
/q/items | - | -
/q/items/item-0000000000 | - | "`+strings.Repeat("x", 100)+`"... (1000 bytes)
/q/items/item-0000000000/holder | SESSION (ME) | "ID"
/q/items/item-0000000000/token-ID | SESSION (ME) | "ME"
`, "", "tree", "/q/items/")
	run("PATH | AGE | OWNER | DATA\n/ | - | -\n/group | - | -\n/job | - | -\n/private | - | - | (no permission to read)\n/q | - | -\n/rw | - | -\n/two | - | -\n", "", "tree", "--depth=1")

	for want, args := range map[string][]string{"/none: zk: node does not exist": {"tree", "/none"}, "at most one PATH": {"locks", "job"}} {
		if err := executeTo(ctx, t.Output(), t.Output(), append(args, "--servers", addr)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %q", args, err, want)
		}
	}
}
