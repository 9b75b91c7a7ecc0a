package zkmem_test

import (
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func Example() {
	srv := zkmem.New()
	defer srv.Close()
	worker, observer := srv.Connect(), srv.Connect()

	if _, err := worker.Create("/worker", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		panic(err)
	}
	_, _, events, _ := observer.ExistsW("/worker")
	srv.Expire(worker.SessionID())
	fmt.Println((<-events).Type)
	// Output: EventNodeDeleted
}

func ExampleServer_Inject() {
	srv := zkmem.New()
	defer srv.Close()
	c := srv.Connect()

	srv.Inject(zkmem.Fault{Op: zkmem.OpCreate, Path: "/job-", Effect: zkmem.LoseReply})
	for range 2 { // A naive retry makes the node twice.
		fmt.Println(c.Create("/job-", nil, zk.FlagSequence, zk.WorldACL(zk.PermAll)))
	}
	fmt.Print(srv.Tree())
	// Output:
	//  zk: connection closed
	// /job-0000000001 <nil>
	// /job-0000000000
	// /job-0000000001
}

func ExampleServer_Hold() {
	srv := zkmem.New()
	defer srv.Close()
	slow, quick := srv.Connect(), srv.Connect()

	gate := srv.Hold(zkmem.Fault{Op: zkmem.OpSet, Session: slow.SessionID()})
	result := make(chan error)
	go func() {
		_, err := slow.Set("/", []byte("slow"), 0)
		result <- err
	}()
	<-gate.Reached()
	_, err := quick.Set("/", []byte("quick"), 0)
	gate.Release()
	fmt.Println(err, <-result)
	// Output: <nil> zk: version conflict
}

func ExampleMember_Lag() {
	srv := zkmem.New(zkmem.Ensemble(3))
	defer srv.Close()
	writer, reader := srv.Connect(zkmem.OnMember(0)), srv.Connect(zkmem.OnMember(1))

	srv.Member(1).Lag()
	_, _ = writer.Create("/ready", nil, zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	before, _, _ := reader.Exists("/ready")
	_, _ = reader.Sync("/ready")
	after, _, _ := reader.Exists("/ready")
	fmt.Println(before, after)
	// Output: false true
}

func ExampleServer_Calls() {
	srv := zkmem.New(zkmem.RecordCalls())
	defer srv.Close()
	c := srv.Connect()

	_, _, _, _ = c.ExistsW("/config")
	_, _ = c.Create("/config", []byte("v1"), zk.FlagPersistent, zk.WorldACL(zk.PermAll))
	for _, call := range srv.Calls() {
		fmt.Println(call)
	}
	// Output:
	// exists /config and watch: NoNode
	// create /config "v1": created /config
}

// An example has no *testing.T, so the rest are tests.

func TestWorkerLosesItsNode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		conn, _, err := zk.Connect(srv.Servers(), 10*time.Second, zk.WithDialer(srv.Dial), zk.WithLogInfo(false))
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if _, err := conn.Create("/worker", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
			t.Fatal(err)
		}

		srv.Partition(srv.Owner("/worker"))
		time.Sleep(time.Minute) // Virtual: it returns at once.
		if tree := srv.Tree(); tree != "" {
			t.Errorf("left after the expiry: %s", tree)
		}
	})
}

func TestEachCaseStartsFromTheFixture(t *testing.T) {
	prepared, err := zkmem.LoadFixture("testdata/fixture-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"first", "second"} {
		t.Run(name, func(t *testing.T) {
			c := zkmem.Start(t, zkmem.From(prepared)).Connect()
			if err := c.Delete("/app/config", -1); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestThePackageExample(t *testing.T) {
	srv := zkmem.Start(t)
	c := srv.Connect()
	if _, err := c.Create("/leader", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	srv.Expire(c.SessionID())
	if tree := srv.Tree(); tree != "" {
		t.Errorf("left behind:\n%s", tree)
	}
}
