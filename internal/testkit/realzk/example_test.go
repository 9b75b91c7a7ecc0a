package realzk_test

import (
	"testing"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem/zktest"
)

func ExampleStart() {
	_ = func(t *testing.T) {
		cluster := realzk.Start(t, realzk.Members(3))
		env := zktest.New(t, zktest.Servers(cluster.Addrs()...))
		cluster.Kill(cluster.Leader())
		if _, err := env.Client().Sync(env.Root()); err != nil {
			t.Fatal(err)
		}
	}
}
