// Package realzk runs a real ZooKeeper for a test, on free loopback ports: the
// one that "go run ./internal/testkit/realzk/fetch" installs. Where it is missing the
// test is skipped, or fails if CI=true.
//
// A member can be killed, wiped or frozen. With [Relayed], the links between
// members can be cut as well.
package realzk

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"
)

// SweepInterval is how often the server looks for containers and TTL nodes to delete.
const SweepInterval = 100 * time.Millisecond

const (
	startTimeout = 2 * time.Minute // Java is slow on a busy machine.
	pollInterval = 20 * time.Millisecond
)

// Option configures a cluster.
type Option func(*config)

type config struct {
	release    release
	members    int
	tick       time.Duration
	syncLimit  int
	relayed    bool
	secure     bool
	jaas       string
	benchmark  bool
	settings   []byte
	properties []string
}

// Members sets the size of the ensemble. The default, one, is a standalone server.
func Members(n int) Option { return func(c *config) { c.members = n } }

// Tick sets tickTime, by default 2 s.
func Tick(d time.Duration) Option { return func(c *config) { c.tick = d } }

// SampleSyncLimit is the syncLimit in ZooKeeper's sample configuration.
const SampleSyncLimit = 5

// SyncLimit sets for how many ticks a leader and a follower put up with each
// other's silence. The default is as many as make 10 s.
func SyncLimit(ticks int) Option { return func(c *config) { c.syncLimit = ticks } }

// ForBenchmark makes the server quick to answer rather than quick to start: its
// data is kept in memory (/dev/shm), and Java has its usual heap and compiler.
func ForBenchmark() Option { return func(c *config) { c.benchmark = true } }

// Property sets a Java system property, such as "zookeeper.extendedTypesEnabled".
func Property(name, value string) Option {
	return func(c *config) { c.properties = append(c.properties, "-D"+name+"="+value) }
}

// Setting adds a line to zoo.cfg.
func Setting(name, value string) Option {
	return func(c *config) { c.settings = fmt.Appendf(c.settings, "%s=%s\n", name, value) }
}

// Cluster is a running server or ensemble, with TTL nodes and every
// four-letter word on, and no limit on connections. Its methods fail the test
// that got it, so call them on that test's goroutine.
type Cluster struct {
	t       testing.TB
	tick    time.Duration
	members []*member
	network *network // nil unless Relayed
}

// Start returns a cluster that is serving, and removes it when the test ends.
func Start(t testing.TB, opts ...Option) *Cluster {
	t.Helper()
	own := NewShared(opts...)
	t.Cleanup(own.Close)
	return own.Get(t)
}

// Shared is one cluster for all the tests of a package.
type Shared struct {
	cfg     config
	once    sync.Once
	dir     string
	members []*member
	network *network
	err     error
}

// NewShared starts nothing until the first Get. Close it in TestMain.
func NewShared(opts ...Option) *Shared {
	s := &Shared{cfg: config{release: defaultRelease(), members: 1, tick: 2 * time.Second}}
	for _, opt := range opts {
		opt(&s.cfg)
	}
	return s
}

// Get returns the cluster, serving.
func (s *Shared) Get(t testing.TB) *Cluster {
	t.Helper()
	Require(t, Java, s.cfg.release.jar)
	s.once.Do(func() { s.err = s.start() })
	c := &Cluster{t: t, tick: s.cfg.tick, members: s.members, network: s.network}
	c.check(s.err)
	return c
}

func (s *Shared) start() (err error) {
	parent := ""
	if s.cfg.benchmark {
		parent = "/dev/shm"
	}
	if s.dir, err = os.MkdirTemp(parent, "realzk"); err != nil {
		return err
	}
	if s.cfg.relayed {
		s.network = newNetwork()
	}
	if s.members, err = configure(s.dir, s.cfg, s.network); err != nil {
		return err
	}
	for _, m := range s.members {
		if err := m.start(); err != nil {
			return err
		}
	}
	_, err = awaitLeader(s.members)
	return err
}

// Close kills the cluster and removes its data.
func (s *Shared) Close() {
	for _, m := range s.members {
		m.kill()
	}
	if s.network != nil {
		s.network.close()
	}
	os.RemoveAll(s.dir)
}

func (c *Cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatalf("realzk: %v", err)
	}
}

// Addrs returns the "host:port" of each member.
func (c *Cluster) Addrs() []string {
	addrs := make([]string, len(c.members))
	for i, m := range c.members {
		addrs[i] = m.addr
	}
	return addrs
}

// SecureAddrs returns the "host:port" at which each member speaks [TLS].
func (c *Cluster) SecureAddrs() []string {
	addrs := make([]string, len(c.members))
	for i, m := range c.members {
		addrs[i] = m.secureAddr
	}
	return addrs
}

// Others returns the index of every member but one.
func (c *Cluster) Others(member int) []int {
	var others []int
	for i := range c.members {
		if i != member {
			others = append(others, i)
		}
	}
	return others
}

// Leader waits until every running member serves under one leader, and returns
// its index. It is -1 if too few are running for a quorum. A frozen member does
// not count as running, but one that is cut off does: Heal first.
func (c *Cluster) Leader() int {
	c.t.Helper()
	leader, err := awaitLeader(c.members)
	c.check(err)
	return leader
}

// Pid is the process id of a running member.
func (c *Cluster) Pid(member int) int { return c.members[member].process.Pid }

// Kill ends a member with SIGKILL, and returns once it is gone.
func (c *Cluster) Kill(member int) { c.members[member].kill() }

// Wipe kills a member and deletes its data, as the loss of its disk would.
func (c *Cluster) Wipe(member int) {
	c.t.Helper()
	c.Kill(member)
	c.check(os.RemoveAll(filepath.Join(c.members[member].dir, "version-2")))
}

// Restart starts a member on the same ports and data, killing it first if it
// is running. Given a quorum, it returns once every running member serves.
func (c *Cluster) Restart(member int) {
	c.t.Helper()
	c.Kill(member)
	c.check(c.members[member].start())
	c.Leader()
}

func awaitLeader(members []*member) (int, error) {
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(pollInterval) {
		leader, running, following := -1, 0, 0
		for i, m := range members {
			if m.process == nil || m.frozen {
				continue
			}
			if m.exited() {
				return 0, fmt.Errorf("member %d exited:\n%s", i, m.output())
			}
			running++
			switch m.mode() {
			case "leader", "standalone":
				leader = i
			case "follower":
				following++
			}
		}
		if running <= len(members)/2 {
			return -1, nil
		}
		// A follower may not have noticed yet that the leader has dropped it.
		if leader >= 0 && following == running-1 && members[leader].followers() >= following {
			return leader, nil
		}
	}
	return 0, errors.New("the cluster is not serving after " + startTimeout.String())
}
