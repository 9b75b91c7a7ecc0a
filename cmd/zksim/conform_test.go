package main

import (
	"context"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

const conformTick = 100 * time.Millisecond

func conformWith(ctx context.Context, servers string) (output string, err error) {
	var stdout strings.Builder
	err = executeTo(ctx, &stdout, io.Discard, "conform", "--servers", servers, "--digest=", "--duration=300ms", "--session-timeout=1s")
	return stdout.String(), err
}

func wantLines(t *testing.T, output string, starts ...string) {
	t.Helper()
	for _, start := range starts {
		if !strings.Contains(output, "\n"+start) {
			t.Errorf("no line starts with %q:\n%s", start, output)
		}
	}
}

func TestConformPassesOnZooKeeperAsItComes(t *testing.T) {
	t.Parallel()
	addr := realzk.Start(t, realzk.Tick(conformTick), realzk.Property("zookeeper.extendedTypesEnabled", "false")).Addrs()[0]
	output, err := conformWith(t.Context(), addr)
	if err != nil {
		t.Error(err)
	}
	wantLines(t, output, "TTL nodes", "ok    calls: no difference from zkmem, settings apart", "ok    mutex", "ok    queue")
	if top, _, err := zktest.New(t, zktest.Servers(addr)).Client().Children("/"); len(top) != 2 {
		t.Errorf("beside /zookeeper and the test's root there is %v (%v)", top, err)
	}
}

func TestConformReportsADifferenceAndCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	srv := zkmem.Start(t, zkmem.Tick(conformTick), zkmem.Ensemble(3))
	for range 3 { // A difference must show that often.
		srv.Inject(zkmem.Fault{Op: zkmem.OpGetACL, Effect: zkmem.ReturnError, Err: zk.ErrAPIError})
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		defer interrupt()
		for ctx.Err() == nil && !strings.Contains(srv.Tree(), "/mutex/") {
			time.Sleep(pace)
		}
	}()
	output, err := conformWith(ctx, strings.Join(srv.Addrs(), ","))
	wantLines(t, output, "  cluster: ", "FAIL  calls: differences from zkmem: 1")
	if err == nil || err.Error() != "interrupted" || srv.Tree() != "" {
		t.Errorf("it ended with %v, and left:\n%s", err, srv.Tree())
	}
}

// trusting believes in its session for as long as it is not told otherwise.
type trusting struct{ zkclient.Client }

func (trusting) Lease(int64) (context.Context, context.CancelCauseFunc) {
	return context.WithCancelCause(context.Background())
}

func TestTrials(t *testing.T) {
	for _, test := range []struct {
		want string
		try  func(*trial) string
		wrap func(zkclient.Client) zkclient.Client
	}{
		{want: "holds, one at a time", try: tryMutex},
		{want: "items, none lost", try: tryQueue},
		{want: "two holders", try: tryMutex, wrap: func(c zkclient.Client) zkclient.Client { return trusting{c} }},
		{want: "never delivered: 1, such as item-7", try: tryQueue, wrap: func(c zkclient.Client) zkclient.Client { return garbling{c, "item-x"} }},
		{want: "item-1 was acknowledged twice", try: tryQueue, wrap: func(c zkclient.Client) zkclient.Client { return garbling{c, "item-1"} }},
	} {
		zktest.Run(t, func(t *testing.T, env *zktest.Env) {
			connect := func(ctx context.Context) (zkclient.Client, error) {
				c, err := env.Connect(ctx)
				if test.wrap != nil {
					c = test.wrap(c)
				}
				return c, err
			}
			got, err := runTrial(t.Context(), env, connect, 3*time.Second, test.try)
			if err != nil {
				got = err.Error()
			}
			if !strings.Contains(got, test.want) {
				t.Errorf("got %q, want %q", got, test.want)
			}
		}, zktest.InMemory(), zktest.SessionTimeout(time.Second))
	}
}

// On a real cluster a session can be cut again after its expiry, until its client hears of that.
func TestEveryCutIsHealed(t *testing.T) {
	zktest.Run(t, func(t *testing.T, env *zktest.Env) {
		session, run := env.Client().SessionID(), &trial{env: env, cuts: make(map[int64]int)}
		go run.cut(t.Context(), session, 2*time.Second)
		run.cut(t.Context(), session, time.Second)
		if !env.Heal(session) {
			t.Error("the shorter cut ended the longer one")
		}
		time.Sleep(time.Minute)
		run.cut(t.Context(), session, time.Second)
		if env.Heal(session) {
			t.Error("a later cut was left in place")
		}
	}, zktest.InMemory())
}

// garbling stores another item in place of one.
type garbling struct {
	zkclient.Client
	instead string
}

func (c garbling) WithContext(ctx context.Context) zkclient.Conn {
	return garblingConn{c.Client.WithContext(ctx), c.instead}
}

type garblingConn struct {
	zkclient.Conn
	instead string
}

func (c garblingConn) Multi(ops ...any) ([]zk.MultiResponse, error) {
	for _, op := range ops {
		if create, ok := op.(*zk.CreateRequest); ok && string(create.Data) == "item-7" {
			create.Data = []byte(c.instead)
		}
	}
	return c.Conn.Multi(ops...)
}

func TestConformRefusals(t *testing.T) {
	srv, stopped := zkmem.Start(t), zkmem.Start(t)
	t.Setenv("ZKSIM_SERVERS", srv.Addr())
	down := stopped.Addr()
	stopped.Stop()
	wantRefusals(t, "conform", map[string][]string{
		"--servers is required": nil,
		"cannot be reached":     {"--servers", down},
		"/missing must exist":   {"--servers", srv.Addr() + "/missing"},
		"must be positive":      {"--servers", srv.Addr(), "--duration=0"},
		"timeout must be":       {"--servers", srv.Addr(), "--session-timeout=-1s"},
	})
}
