package wire_test

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem"
)

var superDigest = zk.DigestACL(0, "super", "secret")[0].ID

// cluster is a fresh server or ensemble of either kind.
type cluster struct {
	t             testing.TB
	addrs         []string
	dialer        zk.Dialer
	leader        func() int
	kill, restart func(member int)
	killed        []int
}

// starter takes the options of a case's "server start" step.
type starter func(t testing.TB, settings script.Op) *cluster

func membersAndTick(settings script.Op) (int, time.Duration) {
	return int(cmp.Or(settings.Options["members"], 1)), time.Duration(cmp.Or(settings.Options["tick"], 2000)) * time.Millisecond
}

func startReal(t testing.TB, settings script.Op) *cluster {
	members, tick := membersAndTick(settings)
	// Read-only mode needs local sessions, which take no zxid until they create an ephemeral.
	readOnly := strconv.FormatBool(settings.Has("readonly"))
	opts := []realzk.Option{
		realzk.Members(members), realzk.Tick(tick), realzk.Property("readonlymode.enabled", readOnly),
		realzk.Setting("localSessionsEnabled", readOnly), realzk.Setting("localSessionsUpgradingEnabled", readOnly),
		realzk.Property("zookeeper.extendedTypesEnabled", strconv.FormatBool(!settings.Has("nottl"))),
		realzk.Property("zookeeper.DigestAuthenticationProvider.superDigest", superDigest),
		realzk.Setting("sessionRequireClientSASLAuth", strconv.FormatBool(settings.Has("required"))),
	}
	if settings.Has("skipacl") {
		opts = append(opts, realzk.Setting("skipACL", "yes"))
	}
	if settings.Has("sasl") {
		opts = append(opts, realzk.SASL(saslUsers))
	}
	if settings.Has("maxbuffer") {
		opts = append(opts, realzk.Property("jute.maxbuffer", fmt.Sprint(settings.Options["maxbuffer"])))
	}
	for option, key := range map[string]string{
		"maxconnections": "maxClientCnxns", "maxcnxns": "maxCnxns", "mintimeout": "minSessionTimeout", "maxtimeout": "maxSessionTimeout",
	} {
		if settings.Has(option) {
			opts = append(opts, realzk.Setting(key, fmt.Sprint(settings.Options[option])))
		}
	}
	c := realzk.Start(t, opts...)
	return &cluster{t: t, addrs: c.Addrs(), dialer: net.DialTimeout, leader: c.Leader, restart: c.Restart, kill: func(member int) {
		c.Kill(member)
		if c.Leader() < 0 && settings.Has("readonly") { // Leader waits out an election.
			awaitReadOnly(t, c.Addrs())
		}
	}}
}

func awaitReadOnly(t testing.TB, addrs []string) {
	deadline := time.Now().Add(patience)
	for !slices.ContainsFunc(addrs, func(addr string) bool { return realzk.Ask(addr, "isro") == "ro" }) {
		time.Sleep(patience / 1000)
		if time.Now().After(deadline) {
			t.Fatal("no member has gone read-only")
		}
	}
}

func startMemory(t testing.TB, settings script.Op) *cluster {
	members, tick := membersAndTick(settings)
	opts := []zkmem.Option{zkmem.Ensemble(members), zkmem.Tick(tick), zkmem.SuperDigest(superDigest)}
	if settings.Has("nottl") {
		opts = append(opts, zkmem.NoTTLNodes())
	}
	if settings.Has("readonly") {
		opts = append(opts, zkmem.ReadOnlyMode())
	}
	for user, password := range saslUsers {
		if settings.Has("sasl") {
			opts = append(opts, zkmem.SASLUser(user, password))
		}
	}
	if settings.Has("skipacl") {
		opts = append(opts, zkmem.SkipACL())
	}
	if settings.Has("required") {
		opts = append(opts, zkmem.RequireAuth("sasl"))
	}
	if settings.Has("maxbuffer") {
		opts = append(opts, zkmem.JuteMaxBuffer(int(settings.Options["maxbuffer"])))
	}
	opts = append(opts, zkmem.MaxClientCnxns(int(settings.Options["maxconnections"])), zkmem.MaxCnxns(int(settings.Options["maxcnxns"])),
		zkmem.SessionTimeouts(time.Duration(settings.Options["mintimeout"])*time.Millisecond, time.Duration(settings.Options["maxtimeout"])*time.Millisecond))
	srv := zkmem.Start(t, opts...)
	return &cluster{
		t: t, addrs: srv.Servers()[:members], dialer: srv.Dial, leader: srv.Leader,
		kill: func(member int) { srv.Member(member).Stop() },
		restart: func(member int) {
			if err := srv.Member(member).Restart(); err != nil {
				t.Fatal(err)
			}
		},
	}
}

// member counts the running members with the leader first, as elections differ.
func (c *cluster) member(nth int) int {
	var order []int
	if len(c.addrs) > 1 && c.leader() >= 0 {
		order = append(order, c.leader())
	}
	for i := range c.addrs {
		if !slices.Contains(order, i) && !slices.Contains(c.killed, i) {
			order = append(order, i)
		}
	}
	return order[nth]
}

func (c *cluster) dial(nth int) net.Conn {
	conn, err := c.dialer("tcp", c.addrs[c.member(nth)], patience)
	if errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) { // It was accepted and dropped before the dial returned.
		conn, far := net.Pipe()
		far.Close()
		return conn
	}
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { conn.Close() })
	return conn
}

// do kills a member, or restarts the one that was killed last.
func (c *cluster) do(op script.Op) {
	switch last := len(c.killed) - 1; op.Verb {
	case "kill":
		c.killed = append(c.killed, c.member(int(op.Options["member"])))
		c.kill(c.killed[last+1])
	case "restart":
		c.restart(c.killed[last])
		c.killed = c.killed[:last]
	}
}
