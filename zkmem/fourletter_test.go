package zkmem_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
)

func ExampleServer_Addr_fourLetterWords() {
	srv := zkmem.New()
	defer srv.Close()
	stats, _ := zk.FLWSrvr([]string{srv.Addr()}, time.Minute)
	fmt.Println(stats[0].Version, stats[0].Mode, stats[0].NodeCount)
	// Output: 3.9.6-zksim standalone 5
}

func wantLines(t *testing.T, addr, word string, lines ...string) {
	t.Helper()
	answer := realzk.Ask(addr, word)
	for _, line := range lines {
		if !regexp.MustCompile("(?m)^" + line + "$").MatchString(answer) {
			t.Errorf("%s has no line %q:\n%s", word, line, answer)
		}
	}
}

// The same figures are expected of both servers.
func TestFourLetterWords(t *testing.T) {
	for name, start := range map[string]func(*testing.T) string{
		"zkmem": func(t *testing.T) string { return zkmem.Start(t).Addr() },
		"real":  func(t *testing.T) string { return realzk.Start(t).Addrs()[0] },
	} {
		t.Run(name, func(t *testing.T) {
			addr := start(t)
			c := connectTCP(t, addr)
			makeNode(t, c, "/e", "abc", zk.FlagEphemeral)
			watchNode(t, c, "/e")
			watchNode(t, c, "/missing")
			_, _, _, err := c.ChildrenW("/")
			noError(t, err)
			session := fmt.Sprintf("%#x", c.SessionID())
			// A real server sends a reply before it has counted the request as done.
			done := regexp.MustCompile(`queued=0,.*sid=` + session + `,lop=(GETC|PING)`)
			for tries := 0; tries < 1000 && !done.MatchString(realzk.Ask(addr, "cons")); {
				tries++
			}

			totals := []string{
				`Zookeeper version: 3\.9\.6-.*, built on .* UTC`, `Latency min/avg/max: \d+/[\d.]+/\d+`, `Received: [1-9]\d*`,
				`Sent: [1-9]\d*`, `Connections: [23]`, `Zxid: 0x2`, `Mode: standalone`, `Node count: 6`,
			}
			wantLines(t, addr, "srvr", totals...)
			wantLines(t, addr, "stat", append(totals, `Clients:`, ` /127.0.0.1:\d+\[1\]\(queued=0,recved=[5-9],sent=[5-9]\)`)...)
			wantLines(t, addr, "cons", ` /.*,sid=`+session+`,lop=(GETC|PING),est=\d{13},to=\d+,lcxid=0x4,lzxid=0x2,lresp=.*`)
			wantLines(t, addr, "mntr", "zk_server_state\tstandalone", "zk_znode_count\t6", "zk_ephemerals_count\t1",
				"zk_watch_count\t3", "zk_approximate_data_size\t49", "zk_global_sessions\t1")
			wantLines(t, addr, "conf", "clientPort="+strings.TrimPrefix(addr, "127.0.0.1:"), "tickTime=2000",
				"minSessionTimeout=4000", "maxSessionTimeout=40000", "maxClientCnxns=0", "serverId=0")
			wantLines(t, addr, "envi", `Environment:\nzookeeper.version=3\.9\.6-.*`)
			wantLines(t, addr, "dump", `Sessions with Ephemerals \(1\):\n`+session+`:\n\t/e`, `\tip: /127.0.0.1:\d+ sessionId: `+session)
			for word, want := range map[string]string{
				"ruok": "imok", "isro": "rw", "wchs": "1 connections watching 2 paths\nTotal watches:2\n", "nope": "",
			} {
				wantEqual(t, word, realzk.Ask(addr, word), want)
			}
		})
	}
}

func TestGoZookeeperParsesTheWordsOfEachMember(t *testing.T) {
	srv := zkmem.Start(t, zkmem.Ensemble(3))
	srv.Member(2).Lag()
	c := srv.Connect(zkmem.OnMember(1))
	makeNode(t, c, "/n", "", 0)

	stats, ok := zk.FLWSrvr(srv.Addrs(), time.Minute)
	wantEqual(t, "srvr parses", ok, true)
	var got []string
	for _, s := range stats {
		got = append(got, fmt.Sprintf("%v %d:%d nodes=%d received=%d", s.Mode, s.Epoch, s.Counter, s.NodeCount, min(s.Received, 2)))
	}
	wantEqual(t, "srvr", got, []string{"leader 1:2 nodes=6 received=0", "follower 1:2 nodes=6 received=2", "follower 1:1 nodes=5 received=0"})

	members, ok := zk.FLWCons(srv.Addrs(), time.Minute)
	if !ok || len(members[0].Clients) != 0 || !slices.ContainsFunc(members[1].Clients, func(client *zk.ServerClient) bool {
		return client.SessionID == c.SessionID() && client.Timeout == 10000
	}) {
		t.Errorf("cons: %v, %+v, %+v", ok, members[0], members[1])
	}
	wantLines(t, srv.Addr(), "mntr", "zk_synced_followers\t2", "zk_quorum_size\t3")
	wantLines(t, srv.Member(1).Addr(), "conf", "serverId=2", `server\.3=.*:participant`)
	wantLines(t, srv.Addr(), "wchp", "wchp is not executed because it is not in the whitelist.")
}

func TestWordsWithoutAQuorum(t *testing.T) {
	lone := func(opts ...zkmem.Option) string {
		srv := zkmem.Start(t, append(opts, zkmem.Ensemble(3))...)
		srv.Member(1).Stop()
		srv.Member(2).Stop()
		return srv.Addr()
	}
	addr := lone()
	for _, word := range []string{"srvr", "stat", "cons", "mntr", "conf", "dump", "wchs"} {
		wantEqual(t, word, realzk.Ask(addr, word), "This ZooKeeper instance is not currently serving requests\n")
	}
	wantLines(t, addr, "ruok", "imok")
	wantLines(t, addr, "isro", "null")

	addr = lone(zkmem.ReadOnlyMode())
	wantLines(t, addr, "isro", "ro")
	wantLines(t, addr, "srvr", "Mode: read-only")
}
