package realzk_test

import (
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

func TestClusterEndsWithItsTest(t *testing.T) {
	realzk.Require(t, realzk.Java, realzk.Jar)
	var addr string
	t.Run("user", func(t *testing.T) {
		cluster := realzk.Start(t)
		addr = cluster.Addrs()[0]
		cluster.Kill(0)
		if leader := cluster.Leader(); leader != -1 {
			t.Errorf("member %d leads after it was killed", leader)
		}
		cluster.Restart(0)
		if answer := realzk.Ask(addr, "srvr"); !strings.Contains(answer, "Mode: standalone") {
			t.Errorf("srvr after a restart: %q", answer)
		}
	})
	if answer := realzk.Ask(addr, "ruok"); answer != "" {
		t.Errorf("the server outlived its test: %q", answer)
	}
}
