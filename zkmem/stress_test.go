package zkmem_test

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"maps"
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

const (
	stressWriters = 200
	stressRogues  = 8
)

// TestStress runs for as long as ZKSIM_STRESS says, such as 10m.
func TestStress(t *testing.T) {
	total, err := time.ParseDuration(cmp.Or(os.Getenv("ZKSIM_STRESS"), "500ms"))
	noError(t, err)
	figures := &counts{byName: make(map[string]int)}
	for seed, end := uint64(1), time.Now().Add(total); time.Now().Before(end) && !t.Failed(); seed++ {
		newStress(t, seed, figures).run(min(total, 5*time.Second))
	}
	for _, name := range slices.Sorted(maps.Keys(figures.byName)) {
		t.Logf("%9d %s", figures.byName[name], name)
	}
}

// counts is how often each thing has happened.
type counts struct {
	mu     sync.Mutex
	byName map[string]int
}

func (c *counts) add(name string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.byName[name]++
}

func (c *counts) of(name string) int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.byName[name]
}

// transport is one way to reach every member.
type transport struct {
	name  string
	addrs []string
	dial  zk.Dialer
	acl   []zk.ACL // for its clients' nodes
}

func (via transport) writes() string { return "writes acknowledged over " + via.name }

func overTLS(dial zk.Dialer, settings *tls.Config) zk.Dialer {
	return func(network, address string, timeout time.Duration) (net.Conn, error) {
		conn, err := dial(network, address, timeout)
		if err != nil {
			return nil, err
		}
		return tls.Client(conn, settings), nil
	}
}

// patiently pauses after a refusal, so that go-zookeeper rides out a brief stop without sleeping
// for a second. It dials nothing once ctx has ended, as the ports are no longer the server's.
func patiently(ctx context.Context, dial zk.Dialer) zk.Dialer {
	return func(network, address string, timeout time.Duration) (net.Conn, error) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		conn, err := dial(network, address, timeout)
		if err != nil {
			time.Sleep(20 * time.Millisecond)
		}
		return conn, err
	}
}

// stress is one server's life under load.
type stress struct {
	t          *testing.T
	seed       uint64
	srv        *zkmem.Server
	transports []transport
	figures    *counts
	// era rises before and after each reset, so it is odd during one. A write is owed only within its era.
	era atomic.Int64
}

// ack is a write that the server has acknowledged.
type ack struct {
	value int
	era   int64 // in which it was sent
}

func writerNode(i int) string { return "/writer-" + strconv.Itoa(i) }

func newStress(t *testing.T, seed uint64, figures *counts) *stress {
	prepared := zkmem.New()
	defer prepared.Close()
	admin := prepared.Connect()
	for i := range stressWriters {
		makeNode(t, admin, writerNode(i), "0", 0)
	}
	// One damaged byte can turn a rogue's addWatch into a sound delete.
	_, err := admin.SetACL("/", zk.WorldACL(zk.PermAll&^zk.PermDelete), -1)
	noError(t, err)
	srv := zkmem.New(zkmem.From(prepared.Snapshot()), zkmem.TLS(nil), zkmem.Tick(50*time.Millisecond), zkmem.Ensemble(1+2*int(seed%2)))
	var plain []string
	for i := range srv.Members() {
		addr, err := srv.Member(i).ListenPlain("127.0.0.1:0")
		noError(t, err)
		plain = append(plain, addr.String())
	}
	// The scheme "auth" is refused unless the server knows the client by its certificate.
	settings, certified := srv.ClientTLS("writer"), append(zk.AuthACL(zk.PermAll), open...)
	settings.ClientSessionCache = tls.NewLRUClientSessionCache(0)
	tcp := transport{"TCP", plain, net.DialTimeout, open}
	return &stress{t: t, seed: seed, srv: srv, figures: figures, transports: []transport{
		tcp, tcp,
		{"TLS", srv.Addrs(), overTLS(net.DialTimeout, settings), certified},
		{"TLS in memory", srv.Servers(), overTLS(srv.Dial, settings), certified},
	}}
}

func (s *stress) random(stream int) *rand.Rand { return rand.New(rand.NewPCG(s.seed, uint64(stream))) }

// run closes the server under load, and checks that it has every acknowledged write.
func (s *stress) run(length time.Duration) {
	defer s.srv.Close()
	remote := newRemote(s)
	ctx, stop := context.WithCancel(s.t.Context())
	defer stop()

	var running, started sync.WaitGroup
	acks := make([]ack, stressWriters)
	for i := range stressWriters {
		started.Add(1)
		via := s.transports[i%len(s.transports)]
		running.Go(func() { acks[i] = s.write(ctx, via, writerNode(i), sync.OnceFunc(started.Done)) })
	}
	started.Wait()
	end := time.After(length)
	running.Go(func() { s.makeFaults(ctx, s.random(0)) })
	running.Go(func() { remote.repeatLightActions(ctx, s.random(1)) })
	for i := range stressRogues {
		running.Go(func() { s.misbehave(ctx, s.random(3+i)) })
	}
	remote.makeOutages(length/2, s.random(2))
	s.awaitAllTakingPart(remote)
	<-end

	s.srv.Close()
	stop()
	running.Wait()
	remote.close()
	wantEqual(s.t, "goroutines left", serverGoroutines(), nil)
	after := zkmem.New(zkmem.From(s.srv.Snapshot()))
	defer after.Close()
	for i, latest := range acks {
		s.wantKept(after.Connect(), writerNode(i), latest)
	}
}

// awaitAllTakingPart fails unless, from now on, a write succeeds over each transport, and so does each light action.
func (s *stress) awaitAllTakingPart(remote *remote) {
	before := make(map[string]int)
	for _, via := range s.transports {
		before[via.writes()] = s.figures.of(via.writes())
	}
	for _, action := range remote.lightActions() {
		before[action.figure()] = s.figures.of(action.figure())
	}
	deadline := time.Now().Add(2 * time.Minute)
	for name, count := range before {
		for s.figures.of(name) == count && !s.t.Failed() {
			if time.Now().After(deadline) {
				s.t.Errorf("seed %d: there are no more %s", s.seed, name)
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// wantKept checks that node holds an acknowledged value or a later one, unless a reset may have undone it.
func (s *stress) wantKept(c zkclient.Conn, node string, latest ack) {
	data, _, err := c.Get(node)
	if errors.Is(err, zk.ErrNoNode) {
		s.t.Errorf("seed %d: %s has gone", s.seed, node)
	}
	if err != nil || latest.era%2 == 1 || latest.era != s.era.Load() {
		return
	}
	s.figures.add("checks for a lost write")
	if n, _ := strconv.Atoi(string(data)); n < latest.value {
		s.t.Errorf("seed %d: %s holds %q after %d was acknowledged", s.seed, node, data, latest.value)
	}
}

// write counts up in node, and returns the last number that was acknowledged. It sets no
// watch, since go-zookeeper has a data race of its own when it sends them again.
func (s *stress) write(ctx context.Context, via transport, node string, started func()) (latest ack) {
	defer started()
	const buffer = 4 << 10
	conn, _, err := zk.Connect(slices.Repeat(via.addrs, 12/len(via.addrs)), time.Second,
		zk.WithDialer(patiently(ctx, via.dial)), quietLog, zk.WithMaxBufferSize(buffer), zk.WithMaxConnBufferSize(buffer))
	if err != nil {
		s.t.Error(err)
		return ack{}
	}
	context.AfterFunc(ctx, conn.Close)
	for n := 1; ctx.Err() == nil; n++ {
		own, era := node+"/own-"+strconv.Itoa(n), s.era.Load()
		_, err := conn.Multi(
			&zk.SetDataRequest{Path: node, Data: []byte(strconv.Itoa(n)), Version: -1},
			&zk.CreateRequest{Path: own, Acl: via.acl, Flags: zk.FlagEphemeral})
		if errors.Is(err, zk.ErrInvalidACL) {
			s.t.Errorf("seed %d: a client has no identity over %s", s.seed, via.name)
			break
		}
		if err != nil {
			s.figures.add("writes failed")
			continue
		}
		latest = ack{n, era}
		s.figures.add(via.writes())
		started()
		s.wantKept(conn, node, latest)
		_ = conn.Delete(own, -1) // Otherwise it goes with the session.
	}
	return latest
}

// misbehave watches everything, damages its frames, and reads little or nothing.
func (s *stress) misbehave(ctx context.Context, random *rand.Rand) {
	for ctx.Err() == nil {
		via := oneOf(random, s.transports...)
		conn, err := patiently(ctx, via.dial)("tcp", oneOf(random, via.addrs...), time.Second)
		if err != nil {
			continue
		}
		s.figures.add("rogue connections")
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

func (s *stress) makeFaults(ctx context.Context, random *rand.Rand) {
	srv := s.srv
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
		s.figures.add("faults from Go")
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
