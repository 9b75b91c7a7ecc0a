package main

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

const conformTick = 100 * time.Millisecond

func conformWith(ctx context.Context, servers string, flags ...string) (output string, err error) {
	var stdout strings.Builder
	args := []string{"conform", "--servers", servers, "--digest=", "--duration=300ms", "--session-timeout=1s"}
	err = executeTo(ctx, &stdout, io.Discard, append(args, flags...)...)
	return stdout.String(), err
}

func TestConformPassesOnZooKeeperAsItComes(t *testing.T) {
	t.Parallel()
	addr := realzk.Start(t, realzk.Tick(conformTick), realzk.Property("zookeeper.extendedTypesEnabled", "false")).Addrs()[0]
	output, err := conformWith(t.Context(), addr)
	if err != nil {
		t.Error(err)
	}
	wantLines(t, output, "TTL nodes", "ok    calls: no difference from zkmem, settings apart", "ok    mutex", "ok    queue", "ok    timeouts")
	if top, _, err := zktest.New(t, zktest.Servers(addr)).Client().Children("/"); len(top) != 2 {
		t.Errorf("beside /zookeeper and the test's root there is %v (%v)", top, err)
	}
}

func TestConformNamesWhatIsKnownOfAnOlderServer(t *testing.T) {
	t.Parallel()
	output, err := conformWith(t.Context(), realzk.Start(t, realzk.Debian(), realzk.Tick(conformTick)).Addrs()[0])
	if err != nil {
		t.Error(err)
	}
	wantLines(t, output, "exists needs no READ (known before", "ok    calls: no difference from zkmem but those known", "ok    mutex", "ok    queue")
}

func TestConformReportsADifferenceAndCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	srv := zkmem.Start(t, zkmem.Tick(5*time.Second), zkmem.ContainerCheckInterval(conformTick), zkmem.Ensemble(3))
	for range 3 { // A difference must show that often.
		srv.Inject(zkmem.Fault{Op: zkmem.OpGetACL, Effect: zkmem.ReturnError, Err: zk.ErrAPIError})
	}
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	go func() {
		defer interrupt()
		for ctx.Err() == nil && !strings.Contains(srv.Tree(), "/mutex/") {
			time.Sleep(5 * time.Millisecond)
		}
	}()
	output, err := conformWith(ctx, strings.Join(srv.Addrs(), ","), "--duration=1m", "--session-timeout=1m")
	wantLines(t, output, "  cluster: ", "FAIL  calls: differences from zkmem: 1")
	if err == nil || err.Error() != "interrupted" || srv.Tree() != "" {
		t.Errorf("it ended with %v, and left:\n%s", err, srv.Tree())
	}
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

func TestConformWarnsOfTimeoutsThatAreNotSafe(t *testing.T) {
	t.Parallel()
	const tick = 600 * time.Millisecond
	start := func(opts ...realzk.Option) string {
		return realzk.Start(t, append(opts, realzk.Tick(tick))...).Addrs()[0]
	}
	short, withoutConf := realzk.Setting("minSessionTimeout", "700"), realzk.Setting("4lw.commands.whitelist", "srvr")
	usual := start(withoutConf)
	for servers, want := range map[string]string{
		usual:                     "",
		start(short):              "minSessionTimeout is 700ms, and a tick about 600ms",
		start(short, withoutConf): "under two ticks",
		usual + "," + start(realzk.Setting("maxSessionTimeout", "5000")): "grants 1.2s to 5s",
	} {
		env := zktest.New(t, zktest.Servers(strings.Split(servers, ",")[0]), zktest.SessionTimeout(2*tick))
		env.Backend = listing{env.Backend, strings.Split(servers, ",")}
		var output strings.Builder
		summary, err := checkTimeouts(t.Context(), env, new(transport.Dialer), &output)
		if err != nil || !strings.Contains(output.String(), want) || (want == "") != (summary != "") {
			t.Errorf("want %q; got %q, %q, %v", want, summary, &output, err)
		}
	}
}

// listing names more servers than it leads to.
type listing struct {
	zktest.Backend
	servers []string
}

func (l listing) Servers() []string { return l.servers }

func (l listing) Dial(network, _ string, timeout time.Duration) (net.Conn, error) {
	return l.Backend.Dial(network, l.servers[0], timeout)
}
