package peer_test

import (
	"net/netip"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/peer"
)

func TestAPausedProcessIsDialledAtOnceAndAcceptsLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := loop.New(time.Now(), func() {})
		d := peer.NewDirectory(l)
		var near, far network.Host
		near.Init(l)
		far.Init(l)
		d.Add("far", &far)
		setPaused := func(paused bool) {
			l.Lock()
			defer l.Unlock()
			far.SetCondition(network.Condition{Paused: paused})
		}
		address := netip.AddrPortFrom(d.Lookup("far"), 7)
		listener, err := d.Listen(&far, address)
		if err != nil {
			t.Fatal(err)
		}
		defer listener.Close()
		accepted := make(chan error, 1)
		go func() {
			_, err := listener.Accept()
			accepted <- err
		}()
		setPaused(true)
		if _, err := d.Dial(t.Context(), "near", &near, address); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if len(accepted) > 0 {
			t.Error("it has accepted while paused")
		}
		setPaused(false)
		if err := <-accepted; err != nil {
			t.Error(err)
		}
	})
}
