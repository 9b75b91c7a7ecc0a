package zkclient_test

import (
	"errors"
	"fmt"
	"net"
	"path"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
)

func TestChrootHoldsInPathsResultsAndEvents(t *testing.T) {
	t.Run("memory", func(t *testing.T) { checkChroot(t, zkmem.Start(t).Addr()) })
	t.Run("real", func(t *testing.T) { checkChroot(t, realzk.Start(t).Addrs()[0]) })
}

func checkChroot(t *testing.T, server string) {
	var socket atomic.Pointer[net.Conn]
	outside := connectVia(t, []string{server}, net.DialTimeout)
	c := connectVia(t, []string{server, server + "," + server + "/app/staging"}, func(network, address string, limit time.Duration) (net.Conn, error) {
		conn, err := net.DialTimeout(network, address, limit)
		socket.Store(&conn)
		return conn, err
	})
	want := func(path string) func(string, error) {
		return func(got string, err error) {
			t.Helper()
			if got != path || err != nil {
				t.Fatalf("got %q, %v; want %q", got, err, path)
			}
		}
	}
	want("/app")(outside.Create("/app", nil, 0, open))
	want("/")(c.Create("/", nil, 0, open))
	want("/0000000000")(c.Create("/", nil, zk.FlagSequence, open))
	want("/app")(c.CreateContainer("/app", nil, zk.FlagContainer, open))
	want("/ttl")(c.CreateTTL("/ttl", nil, zk.FlagTTL, open, time.Hour))
	want("/ttl")(c.Sync("/ttl"))
	protected, err := c.CreateProtectedEphemeralSequential("/app/n-", nil, open)
	want("/app")(path.Dir(protected), err)

	_, _, created, err := c.ExistsW("/a")
	must(t, err)
	_, _, listed, err := c.ChildrenW("/")
	must(t, err)
	results, err := c.Multi(
		&zk.SetDataRequest{Path: "/", Data: []byte("root"), Version: -1}, &zk.CheckVersionRequest{Path: "/ttl"},
		&zk.DeleteRequest{Path: "/ttl"}, &zk.CreateRequest{Path: "/a", Data: []byte("x"), Acl: open})
	must(t, err)
	want("/a")(results[3].String, nil)
	want("/a")((<-created).Path, nil)
	want("/")((<-listed).Path, nil)
	if results, err := c.Multi(&zk.CheckVersionRequest{Path: "/a"}, &zk.DeleteRequest{Path: "/ttl"}); !errors.Is(err, zk.ErrNoNode) || len(results) != 2 {
		t.Errorf("a multi that fails: %v, %v", results, err)
	}
	if _, err := c.Multi(&zk.CreateRequest{Path: "-sibling", Acl: open}); err == nil {
		t.Error("a path with no slash was made")
	}

	_, _, changed, err := c.GetW("/a")
	must(t, err)
	(*socket.Load()).Close()
	_, err = outside.Set("/app/staging/a", nil, -1)
	must(t, err)
	want("/a")((<-changed).Path, nil)

	_, err = c.SetACL("/a", zk.WorldACL(zk.PermRead), -1)
	must(t, err)
	acl, _, err := c.GetACL("/a")
	want("[{1 world anyone}]")(fmt.Sprint(acl), err)
	must(t, c.Delete("/0000000000", -1))
	names, _, err := outside.Children("/app/staging")
	slices.Sort(names)
	want("[a app]")(fmt.Sprint(names), err)
	names, _, err = outside.Children("/app")
	want("[staging]")(fmt.Sprint(names), err)
	want("/app/staging")(c.Status().Chroot, nil)
}
