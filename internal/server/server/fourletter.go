package server

import (
	"cmp"
	"fmt"
	"net"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/network"
)

const notServing = "This ZooKeeper instance is not currently serving requests\n"

// reports are the four-letter words that only a serving member answers.
var reports = map[string]func(*report){
	"srvr": (*report).srvr, "stat": (*report).stat, "cons": (*report).cons, "mntr": (*report).mntr,
	"conf": (*report).conf, "dump": (*report).dump, "wchs": (*report).wchs,
}

// otherWords are answered by any member that is running.
var otherWords = []string{"ruok", "isro", "envi"}

// refusedWords are answered as by a server that does not allow them.
var refusedWords = []string{"crst", "dirs", "gtmk", "hash", "srst", "stmk", "wchc", "wchp"}

// report is a member's answer to a four-letter word, in the making.
type report struct {
	strings.Builder
	s      *Server
	member int
}

// answerFourLetters answers a command that stands in for a connection's first frame.
func answerFourLetters(s *Server, word string, member int) (text string, known bool) {
	r := &report{s: s, member: member}
	write := reports[word]
	switch known := write != nil || slices.Contains(otherWords, word); {
	case slices.Contains(refusedWords, word), known && !r.allows(word):
		r.line("%s is not executed because it is not in the whitelist.", word)
	case word == "ruok":
		return "imok", true
	case word == "isro":
		return r.isro(), true
	case word == "envi":
		r.envi()
	case write == nil:
		return "", false
	case r.mode() == "":
		return notServing, true
	default:
		write(r)
	}
	return r.String(), true
}

// allows makes the exceptions that ZooKeeper does, for its own scripts and clients.
func (r *report) allows(word string) bool {
	cfg := &r.s.cfg
	return cfg.Words == nil || slices.Contains(cfg.Words, word) || word == "srvr" || word == "isro" && cfg.ReadOnly
}

func (r *report) line(format string, args ...any) { fmt.Fprintf(r, format+"\n", args...) }

// mode is empty while the member does not serve.
func (r *report) mode() string {
	switch serves, leads := r.s.cluster.Quorum().Serves(r.member); {
	case !serves && r.s.cluster.Config().ReadOnly:
		return "read-only"
	case !serves:
		return ""
	case r.s.Members() == 1:
		return "standalone"
	case leads:
		return "leader"
	}
	return "follower"
}

// version has the form of date that go-zookeeper parses, which a real server's is not.
func (r *report) version() string {
	return "3.9.6-zksim, built on " + r.s.loop.Start().UTC().Format("01/02/2006 15:04 UTC")
}

// connections includes the one that asks.
func (r *report) connections() (open []*Conn, outstanding int) {
	for _, c := range r.s.conns.of(AllSessions) {
		if c.member == r.member && !c.ServerClosed() {
			open, outstanding = append(open, c), outstanding+len(c.Queued(network.Up))
		}
	}
	return open, outstanding
}

func (r *report) isro() string {
	switch r.mode() {
	case "":
		return "null"
	case "read-only":
		return "ro"
	}
	return "rw"
}

func (r *report) envi() {
	r.line("Environment:\nzookeeper.version=%s", r.version())
	r.line("go.version=%s\nos.name=%s\nos.arch=%s", runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func (r *report) srvr() {
	r.heading()
	r.totals()
}

func (r *report) stat() {
	r.heading()
	r.line("Clients:")
	open, _ := r.connections()
	for _, c := range open {
		r.line("%s)", connectionFigures(c))
	}
	r.line("")
	r.totals()
}

func (r *report) heading() {
	r.line("Zookeeper version: %s", r.version())
	if r.mode() == "read-only" {
		r.line("READ-ONLY mode; serving only read-only clients")
	}
}

func (r *report) totals() {
	t := &r.s.journal.members[r.member]
	open, outstanding := r.connections()
	tree, zxid := r.s.cluster.View(r.member)
	r.line("Latency min/avg/max: %d/%s/%d", t.fastest.Milliseconds(), averageMillis(t), t.slowest.Milliseconds())
	r.line("Received: %d\nSent: %d\nConnections: %d\nOutstanding: %d", t.received, t.sent, len(open), outstanding)
	r.line("Zxid: %#x\nMode: %s\nNode count: %d", zxid, r.mode(), nodeCount(tree))
}

func averageMillis(t *traffic) string {
	return strconv.FormatFloat(t.average().Seconds()*1000, 'f', 1, 64)
}

// nodeCount counts the root twice, as a real server does.
func nodeCount(tree *core.Tree) int { return tree.Len() + 1 }

func connectionFigures(c *Conn) string {
	reading := 0
	if c.Session() != nil {
		reading = 1
	}
	return fmt.Sprintf(" /%s[%d](queued=%d,recved=%d,sent=%d", c.from, reading, len(c.Queued(network.Up)), c.figures.received, c.figures.sent)
}

var shortOpNames = map[proto.Op]string{
	proto.OpConnect: "SESS", proto.OpPing: "PING", proto.OpSync: "SYNC", proto.OpMulti: "MULT", proto.OpMultiRead: "MLTR",
	proto.OpCreate: "CREA", proto.OpCreate2: "CREA", proto.OpCreateContainer: "CREA", proto.OpCreateTTL: "CREA",
	proto.OpDelete: "DELE", proto.OpExists: "EXIS", proto.OpGetData: "GETD", proto.OpSetData: "SETD",
	proto.OpGetACL: "GETA", proto.OpSetACL: "SETA", proto.OpGetChildren: "GETC", proto.OpGetChildren2: "GETC",
	proto.OpSetWatches: "SETW", proto.OpSetWatches2: "SETW", proto.OpAddWatch: "ADDW", proto.OpCheckWatches: "CHKW",
	proto.OpRemoveWatches: "REMW", proto.OpGetEphemerals: "GETE", proto.OpGetAllChildrenNumber: "GETACN", proto.OpWhoAmI: "ACLI",
}

// cons leaves out connections with no session, on which go-zookeeper's parser fails.
func (r *report) cons() {
	open, _ := r.connections()
	for _, c := range open {
		session, t := c.Session(), &c.figures.traffic
		if session == nil {
			continue
		}
		r.line("%s,sid=%s,lop=%s,est=%d,to=%d,lcxid=%#x,lzxid=%#x,lresp=%d,llat=%d,minlat=%d,avglat=%d,maxlat=%d)",
			connectionFigures(c), describe.Session(session.ID), cmp.Or(shortOpNames[c.figures.lastOp], "NA"),
			r.s.loop.Start().Add(c.openedAt).UnixMilli(), session.Timeout.Milliseconds(), c.figures.lastXid, uint64(c.figures.lastZxid), c.heardAt.Milliseconds(),
			t.latest.Milliseconds(), t.fastest.Milliseconds(), t.average().Milliseconds(), t.slowest.Milliseconds())
	}
	r.line("")
}

func (r *report) mntr() {
	t := &r.s.journal.members[r.member]
	open, outstanding := r.connections()
	tree, _ := r.s.cluster.View(r.member)
	var ephemerals, size int
	for n := range tree.Walk(tree.Get("/")) {
		size += len(n.Path) + len(n.Data)
		if n.Kind == core.Ephemeral {
			ephemerals++
		}
	}
	r.line("zk_version\t%s\nzk_server_state\t%s\nzk_avg_latency\t%s", r.version(), r.mode(), averageMillis(t))
	r.line("zk_min_latency\t%d\nzk_max_latency\t%d", t.fastest.Milliseconds(), t.slowest.Milliseconds())
	r.line("zk_packets_received\t%d\nzk_packets_sent\t%d", t.received, t.sent)
	r.line("zk_num_alive_connections\t%d\nzk_outstanding_requests\t%d", len(open), outstanding)
	r.line("zk_znode_count\t%d\nzk_ephemerals_count\t%d\nzk_approximate_data_size\t%d", nodeCount(tree), ephemerals, size)
	r.line("zk_watch_count\t%d\nzk_global_sessions\t%d", len(r.s.cluster.WatchesOf(r.member)), len(r.s.cluster.Sessions()))
	r.line("zk_uptime\t%d", r.s.loop.Now().Milliseconds())
	if r.s.Members() > 1 {
		r.line("zk_quorum_size\t%d", r.s.Members())
	}
	if r.mode() == "leader" {
		followers := 0
		for i := range r.s.Members() {
			if i != r.member && r.s.cluster.Quorum().Running(i) {
				followers++
			}
		}
		r.line("zk_learners\t%d\nzk_synced_followers\t%[1]d", followers)
	}
}

func (r *report) conf() {
	cfg := &r.s.cfg
	shortest, longest := cfg.Timeouts()
	r.line("clientPort=%d\nsecureClientPort=%d", r.port(false, 0), r.port(true, -1))
	r.line("tickTime=%d\nmaxClientCnxns=%d", cfg.Tick.Milliseconds(), cfg.MaxClientCnxns)
	r.line("minSessionTimeout=%d\nmaxSessionTimeout=%d", shortest.Milliseconds(), longest.Milliseconds())
	if r.s.Members() == 1 {
		r.line("serverId=0")
		return
	}
	r.line("serverId=%d\nmembership: ", r.member+1)
	r.Write(r.s.cluster.Membership())
}

func (r *report) port(secure bool, none int) int {
	for _, ln := range r.s.ports.listeners {
		if ln.member == r.member && ln.secure == secure {
			return ln.addr.(*net.TCPAddr).Port
		}
	}
	return none
}

func (r *report) dump() {
	sessions := r.s.cluster.Sessions()
	r.line("SessionTracker dump:\nGlobal Sessions(%d):", len(sessions))
	tree, _ := r.s.cluster.View(r.member)
	var owners []string
	for _, session := range sessions {
		r.line("%s\t%dms", describe.Session(session.ID), session.Timeout.Milliseconds())
		lines := []string{describe.Session(session.ID) + ":"}
		for _, n := range tree.Ephemerals(session.ID) {
			lines = append(lines, n.Path)
		}
		if len(lines) > 1 {
			owners = append(owners, strings.Join(lines, "\n\t")+"\n")
		}
	}
	r.line("ephemeral nodes dump:\nSessions with Ephemerals (%d):\n%sConnections dump:", len(owners), strings.Join(owners, ""))
	open, _ := r.connections()
	for _, c := range open {
		r.line("\tip: /%s sessionId: %s", c.from, describe.Session(c.session))
	}
}

// wchs knows nothing of child watches, on a real server too.
func (r *report) wchs() {
	sessions, paths, total := make(map[int64]bool), make(map[string]bool), 0
	for _, w := range r.s.cluster.WatchesOf(r.member) {
		if !w.Children {
			sessions[w.Session], paths[w.Path] = true, true
			total++
		}
	}
	r.line("%d connections watching %d paths\nTotal watches:%d", len(sessions), len(paths), total)
}
