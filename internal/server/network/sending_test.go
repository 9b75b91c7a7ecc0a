package network_test

import (
	"errors"
	"io"
	"slices"
	"syscall"
	"testing"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/testkit/twohosts"
)

// endOfStep stands among the sizes of writes.
const endOfStep = -1

func write(t *testing.T, s *network.Socket, size int) {
	t.Helper()
	if _, err := s.Write(make([]byte, size)); err != nil {
		t.Fatal(err)
	}
}

func TestRecutDecidesWhatEachReadGets(t *testing.T) {
	for name, c := range map[string]struct {
		how           string
		draw          uint64
		writes, reads []int
	}{
		"a step is one segment":      {"never", 0, []int{5, 8000, endOfStep, 7}, []int{8005, 7}},
		"the first cut":              {"in pieces", 0, []int{8000}, []int{1448, 6552}},
		"the last cut":               {"in pieces", 4, []int{8000}, []int{7240, 760}},
		"no empty piece":             {"in pieces", 1, []int{2896}, []int{1448, 1448}},
		"a cut far into a write":     {"in pieces", 99, []int{200_000}, []int{144_800, 55_200}},
		"a small write stays whole":  {"in pieces", 0, []int{1000, 1448}, []int{2448}},
		"two writes of a step apart": {"apart", 0, []int{4, 9}, []int{4, 9}},
		"two steps joined":           {"joined", 0, []int{4, endOfStep, 9}, []int{13}},
	} {
		t.Run(name, func(t *testing.T) {
			twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
				r.RecutIf(c.how, c.draw)
				for _, size := range c.writes {
					if size == endOfStep {
						r.EndStep()
					} else {
						write(t, r.Dialled, size)
					}
				}
				var reads []int
				for r.Deliver() {
					n, _ := r.Accepted.Read(make([]byte, 1<<20))
					reads = append(reads, n)
				}
				if !slices.Equal(reads, c.reads) {
					t.Errorf("the reads got %v, not %v", reads, c.reads)
				}
			})
		})
	}
}

func TestRecutIsAskedOnlyWhereThereIsAChoice(t *testing.T) {
	twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
		var asked []string
		r.Scheduler.Recut = func(from *network.Host, what string) (uint64, bool) {
			if from != &r.Far {
				t.Error("it is asked about the wrong host")
			}
			asked = append(asked, what)
			return 0, false
		}
		write(t, r.Accepted, 1448)
		write(t, r.Accepted, 0)
		r.DeliverAll()
		write(t, r.Accepted, 8000)
		write(t, r.Accepted, 1)
		r.EndStep()
		write(t, r.Accepted, 2)
		want := []string{
			"its write of 8000 bytes arrives in pieces",
			"its write of 1 byte arrives apart from the one before",
			"its write of 2 bytes arrives joined to the one before",
		}
		if !slices.Equal(asked, want) {
			t.Errorf("it is asked %q", asked)
		}
	})
}

func TestAFaultBetweenTwoPiecesTearsTheStream(t *testing.T) {
	for name, c := range map[string]struct {
		fault func(*network.Host)
		bytes int
		err   error
	}{
		"disconnect": {(*network.Host).Disconnect, 1448, syscall.ECONNRESET},
		"crash":      {func(h *network.Host) { h.CloseEnds(true) }, 1448, syscall.ECONNRESET},
		"power loss": {(*network.Host).Vanish, 1448, syscall.ETIMEDOUT},
		"exit":       {func(h *network.Host) { h.CloseEnds(false) }, 8000, nil},
	} {
		for side, writer := range []string{"dialler", "listener"} {
			t.Run(name+" of the "+writer, func(t *testing.T) {
				twohosts.Run(t, func(t *testing.T, r *twohosts.Rig) {
					hosts, sockets := []*network.Host{&r.Near, &r.Far}, []*network.Socket{r.Dialled, r.Accepted}
					r.RecutIf("in pieces", 0)
					write(t, sockets[side], 8000)
					r.Deliver()
					r.Do(func() { c.fault(hosts[side]) })
					r.DeliverAll()
					r.Pass(keepAliveLimit)
					got, err := io.ReadAll(sockets[1-side])
					if len(got) != c.bytes || !errors.Is(err, c.err) {
						t.Errorf("it read %d bytes, and then %v", len(got), err)
					}
				})
			})
		}
	}
}
