package zktest_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zktest"
)

func ExampleOpen() {
	ctx := context.Background()
	env, err := zktest.Open(ctx)
	if err != nil {
		panic(err)
	}
	defer env.Close()
	c, err := env.Connect(ctx)
	if err != nil {
		panic(err)
	}

	_, _, events, _ := c.ExistsW(env.Path("config"))
	env.Expire(c.SessionID())
	fmt.Println((<-events).Err)
	// Output: zk: session has been expired by the server
}

// An example has no *testing.T, so this one is a test.
func TestOthersSeeAWorkerGo(t *testing.T) {
	zktest.Run(t, func(t *testing.T, env *zktest.Env) {
		worker, observer := env.Client(), env.Client()
		node, err := worker.Create(env.Path("worker"), nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll))
		if err != nil {
			t.Fatal(err)
		}
		env.Expire(worker.SessionID())
		if _, err := observer.Sync(node); err != nil {
			t.Fatal(err)
		}
		if found, _, err := observer.Exists(node); found {
			t.Errorf("the node outlived its session (%v)", err)
		}
	})
}
