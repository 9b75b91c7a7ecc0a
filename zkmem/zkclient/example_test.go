package zkclient_test

import (
	"context"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func listRoot(ctx context.Context, servers string) ([]string, error) {
	c, err := zkclient.Connect(ctx, []string{servers}, 10*time.Second)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	children, _, err := c.WithContext(ctx).Children("/")
	return children, err
}

func Example() {
	srv := zkmem.New() // In production, a connect string: "zk1:2181,zk2:2181/chroot".
	defer srv.Close()
	fmt.Println(listRoot(context.Background(), srv.Addr()))
	// Output: [zookeeper] <nil>
}

func ExampleConnect() {
	srv := zkmem.New() // In production, the cluster's addresses.
	defer srv.Close()

	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	c, err := zkclient.Connect(ctx, srv.Addrs(), time.Hour)
	if err != nil {
		panic(err)
	}
	defer c.Close()

	children, _, err := c.WithContext(ctx).Children("/")
	fmt.Println(children, err, "granted:", c.Status().Timeout)
	// Output: [zookeeper] <nil> granted: 40s
}

func ExampleClient_lease() {
	srv := zkmem.New()
	defer srv.Close()
	var c zkclient.Client = srv.Connect()

	session := c.SessionID()
	if _, err := c.Create("/worker", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		panic(err)
	}
	lease, release := c.Lease(session)
	defer release(nil)

	srv.Expire(session)
	<-lease.Done()
	fmt.Println(context.Cause(lease))
	// Output: zk: session has been expired by the server
}
