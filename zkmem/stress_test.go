package zkmem_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

var quietLog = zk.WithLogger(slog.NewLogLogger(slog.DiscardHandler, 0))

// TestStress runs for as long as ZKSIM_STRESS says, such as 10m.
func TestStress(t *testing.T) {
	total, err := time.ParseDuration(cmp.Or(os.Getenv("ZKSIM_STRESS"), "500ms"))
	noError(t, err)
	s := &stress{t: t}
	for seed, end := uint64(1), time.Now().Add(total); time.Now().Before(end) && !t.Failed(); seed++ {
		s.round(seed, min(total, 5*time.Second))
	}
	t.Logf("%d writes acknowledged, %d failed; %d faults; %d rogue connections", s.acknowledged.Load(), s.failed.Load(), s.faults.Load(), s.rogues.Load())
}

type stress struct {
	t                                    *testing.T
	acknowledged, failed, faults, rogues atomic.Int64
}

// round closes a server under load, and checks that it has every acknowledged write.
func (s *stress) round(seed uint64, length time.Duration) {
	const writers, rogues = 200, 8
	t := s.t
	srv := zkmem.New(zkmem.Tick(50*time.Millisecond), zkmem.Ensemble(1+2*int(seed%2)))
	defer srv.Close()
	addrs, admin := srv.Addrs(), srv.Connect()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()

	var running, started sync.WaitGroup
	acknowledged := make([]int, writers)
	for i := range writers {
		node := makeNode(t, admin, fmt.Sprintf("/writer-%d", i), "0", 0)
		started.Add(1)
		running.Go(func() { acknowledged[i] = s.write(ctx, addrs, node, sync.OnceFunc(started.Done)) })
	}
	started.Wait()
	for i := range uint64(rogues) {
		running.Go(func() { s.misbehave(ctx, addrs, rand.New(rand.NewPCG(seed, i+1))) })
	}
	running.Go(func() { s.makeFaults(ctx, srv, rand.New(rand.NewPCG(seed, 0))) })

	time.Sleep(length)
	srv.Close()
	stop()
	running.Wait()
	wantEqual(t, "goroutines left", serverGoroutines(), nil)
	after := zkmem.New(zkmem.From(srv.Snapshot()))
	defer after.Close()
	for i, latest := range acknowledged {
		s.wantAtLeast(after.Connect(), fmt.Sprintf("/writer-%d", i), latest)
	}
}

func (s *stress) wantAtLeast(c zkclient.Conn, node string, latest int) {
	data, _, err := c.Get(node)
	if n, _ := strconv.Atoi(string(data)); err == nil && n < latest || errors.Is(err, zk.ErrNoNode) {
		s.t.Errorf("%s holds %q after %d was acknowledged (%v)", node, data, latest, err)
	}
}

// write counts up in node, and returns the last number that was acknowledged. It sets no
// watch, since go-zookeeper has a data race of its own when it sends them again.
func (s *stress) write(ctx context.Context, addrs []string, node string, started func()) (latest int) {
	defer started()
	const buffer = 4 << 10
	conn, _, err := zk.Connect(slices.Repeat(addrs, 3), time.Second, quietLog, zk.WithMaxBufferSize(buffer), zk.WithMaxConnBufferSize(buffer))
	if err != nil {
		s.t.Error(err)
		return 0
	}
	var closing sync.WaitGroup
	defer closing.Wait()
	closing.Go(func() { <-ctx.Done(); conn.Close() })
	for n := 1; ctx.Err() == nil; n++ {
		own := node + "/own-" + strconv.Itoa(n)
		_, err := conn.Multi(
			&zk.SetDataRequest{Path: node, Data: []byte(strconv.Itoa(n)), Version: -1},
			&zk.CreateRequest{Path: own, Acl: open, Flags: zk.FlagEphemeral})
		if err != nil {
			s.failed.Add(1)
			continue
		}
		latest = n
		s.acknowledged.Add(1)
		started()
		s.wantAtLeast(conn, node, latest)
		_ = conn.Delete(own, -1) // Otherwise it goes with the session.
	}
	return latest
}

// misbehave watches everything, damages its frames, and reads little or nothing.
func (s *stress) misbehave(ctx context.Context, addrs []string, random *rand.Rand) {
	for ctx.Err() == nil {
		conn, err := net.Dial("tcp", oneOf(random, addrs...))
		if err != nil {
			continue
		}
		s.rogues.Add(1)
		frames := slices.Concat(helloFrame(false), addWatchFrame("/", 1))
		for range random.IntN(50) {
			frames = append(frames, oneOf(random, getFrame("/"), setFrame("/", "junk"), addWatchFrame("/writer-1", 0))...)
		}
		for range random.IntN(4) {
			frames[random.IntN(len(frames))] = byte(random.Uint32())
		}
		frames = oneOf(random, frames, frames, frames[:random.IntN(len(frames))], []byte(oneOf(random, "stat", "dump", "cons", "wchs", "mntr")))
		_ = conn.SetDeadline(time.Now().Add(time.Duration(random.IntN(100)) * time.Millisecond))
		_, _ = conn.Write(frames) // Any of this may fail.
		_, _ = io.CopyN(io.Discard, conn, random.Int64N(20_000))
		time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
		conn.Close()
	}
}

func (s *stress) makeFaults(ctx context.Context, srv *zkmem.Server, random *rand.Rand) {
	var pending sync.WaitGroup
	defer pending.Wait()
	later := func(undo func()) {
		delay := time.Duration(random.IntN(1200)) * time.Millisecond
		pending.Go(func() {
			select {
			case <-time.After(delay):
			case <-ctx.Done():
			}
			undo()
		})
	}
	for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
		s.faults.Add(1)
		session, member := oneOf(random, append(srv.Sessions(), zkmem.Session{})...).ID, srv.Member(random.IntN(srv.Members()))
		switch draw := random.IntN(200); {
		case draw == 0:
			srv.Elect()
		case draw == 1:
			_ = member.Restart() // It fails after Close.
		case draw < 6:
			member.Lag()
			later(member.CatchUp)
		case draw < 10:
			srv.Snapshot()
			srv.Tree()
		case draw < 25:
			srv.Partition(session)
			later(func() { srv.Heal(session) })
		case draw < 35:
			later(srv.Hold(zkmem.Fault{Op: zkmem.OpMulti}).Release)
		case draw < 80:
			srv.Expire(session)
		case draw < 120:
			srv.Disconnect(session)
		default:
			srv.Inject(oneOf(random,
				zkmem.Fault{Effect: zkmem.LoseReply}, zkmem.Fault{Effect: zkmem.LoseRequest},
				zkmem.Fault{Effect: zkmem.ReturnError, Err: zk.ErrAPIError}, zkmem.Fault{Effect: zkmem.Delay, Delay: 100 * time.Millisecond}))
		}
	}
}
