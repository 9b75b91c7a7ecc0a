package network_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// The network is tested here with a protocol of its own: a server echoes words.

type word struct {
	network.Envelope
	text string
}

type words struct{}

func (words) Compare(a, b network.Message) int {
	return strings.Compare(a.(*word).text, b.(*word).text)
}

func (words) Traits(network.Direction, network.Message) network.Traits { return network.Traits{} }

func (words) Site(network.Direction, network.Message) network.Site { return network.Site{} }

func (words) Footprint(network.Message) network.Access { return network.Access{} }

func (words) Describe(_ network.Direction, m network.Message) string { return m.(*word).text }

// echo is both ends of a link.
type echo struct {
	network.Link
	heard []string
}

type client struct{ *echo }

func (c client) Congested() bool { return false }
func (c client) LinkChanged()    {}
func (c client) Receive(m network.Message) {
	if m == network.EOF {
		c.heard = append(c.heard, "EOF")
	} else {
		c.heard = append(c.heard, m.(*word).text)
	}
}

func (e *echo) Screen(network.Message)    {}
func (e *echo) Receive(m network.Message) { e.Send(network.Down, m) }
func (e *echo) Closed()                   {}
func (e *echo) Gone()                     {}

type rig struct {
	t        *testing.T
	loop     *loop.Loop
	from, to network.Host
	echo     echo
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, loop: loop.New(time.Now(), func() {})}
	r.from.Init(r.loop)
	r.to.Init(r.loop)
	r.echo.Open(&r.from, client{&r.echo}, &r.to, &r.echo)
	return r
}

func (r *rig) do(change func(), wantHeard string) {
	r.t.Helper()
	r.loop.Lock()
	change()
	r.loop.Unlock()
	if heard := strings.Join(r.echo.heard, " "); heard != wantHeard {
		r.t.Fatalf("the client heard %q, not %q", heard, wantHeard)
	}
}

func (r *rig) say(texts ...string) {
	for _, text := range texts {
		r.echo.Send(network.Up, &word{network.Envelope{Batch: r.echo.ClientHost().Batch(), Background: text == "ping"}, text})
	}
}

func TestAStallAtEitherEndHoldsMessagesInOrder(t *testing.T) {
	for _, atServer := range []bool{false, true} {
		r := newRig(t)
		host := &r.from
		if atServer {
			host = &r.to
		}
		r.do(func() { r.say("a") }, "a")
		r.do(func() { host.SetCondition(network.Condition{Stalls: [2]network.Stall{network.Up: network.Silent}}) }, "a")
		r.do(func() { r.say("b", "c") }, "a")
		if held := len(r.echo.Queued(network.Down)) == 2; held != atServer {
			t.Errorf("stalled at the server: %v; replies are held: %v", atServer, held)
		}
		r.do(func() { host.SetCondition(network.Condition{}) }, "a b c")
	}
}

func TestADisconnectLosesWhatIsInFlight(t *testing.T) {
	r := newRig(t)
	r.do(func() { r.say("a"); r.to.Disconnect() }, "EOF")
	r.do(r.echo.CloseClient, "EOF")
	if left := slices.Collect(r.to.Links()); len(left) > 0 {
		t.Error("the link is still on its host")
	}
}

func TestASchedulerPicksAmongMessagesThatRaced(t *testing.T) {
	r := newRig(t)
	s := network.NewScheduler(r.loop, words{}, func() {})
	var steered network.Host
	r.do(func() { s.AddHost(&steered); r.echo.MoveClient(&steered); r.say("b", "ping", "a") }, "ping")
	moves := func(want string) []network.Move {
		t.Helper()
		s.Relist(func(*network.Host) {})
		all := steered.Moves()
		var texts []string
		for i := range all {
			texts = append(texts, s.Describe(&all[i]))
		}
		if got := strings.Join(texts, " "); got != want {
			t.Fatalf("the moves are %q, not %q", got, want)
		}
		return all
	}
	moves("a b")
	r.do(func() { r.say("0") }, "ping") // It is of a later step, and so cannot overtake.
	s.Take(moves("a b")[1])
	s.Take(moves("b a")[0])
	r.do(func() {}, "ping b")
}
