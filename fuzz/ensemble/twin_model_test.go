package ensemble

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/zkmem"
)

// onModel gives the script one attempt, since nothing stalls in a bubble.
func onModel(t *testing.T, script func(*stage)) (err error) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3), zkmem.Tick(twinTick), zkmem.ElectionTime(electionTime))
		err = perform(t, modelServers{srv}, script)
	})
	return err
}

type modelServers struct{ *zkmem.Server }

func (m modelServers) dial(member int) (net.Conn, error) {
	return m.Dial("tcp", m.Servers()[member], time.Second)
}

func (m modelServers) isolate(member int) { m.Member(member).Isolate() }
func (m modelServers) freeze(member int)  { m.Member(member).Freeze() }
func (m modelServers) depose()            { m.Depose() }

func (m modelServers) heal() {
	for member := range m.Members() {
		m.Member(member).Heal()
	}
}

func (m modelServers) settle() int {
	if m.Leader() < 0 {
		time.Sleep(electionTime)
		synctest.Wait()
	}
	return m.Leader()
}
