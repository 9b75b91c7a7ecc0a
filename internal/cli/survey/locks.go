package survey

import (
	"cmp"
	"context"
	"maps"
	"math"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// The names of contenders: those of package recipes, zk.Lock, kazoo and Curator.
var (
	inLine    = regexp.MustCompile(`(lock-|__r?lock__|__READ__|__WRIT__|-latch-)\d{10}$`)
	reader    = regexp.MustCompile(`(-read-lock-|__rlock__|__READ__)\d{10}$`)
	permits   = regexp.MustCompile(`-of-(\d+)-lock-\d{10}$`)
	atBarrier = regexp.MustCompile(`-at-lock-\d{10}$`)
	member    = regexp.MustCompile(`^_c_[0-9a-f]{32}-member-`)
	claimID   = regexp.MustCompile(`^[0-9a-f]{32}$`)
)

// State is what a contender is doing.
type State string

// The states.
const (
	Holds        State = "holds"
	Reads        State = "reads"
	Waits        State = "waits"
	WaitsToRead  State = "waits to read"
	IsAtABarrier State = "at barrier"
)

// Contender is a holder or a waiter.
type Contender struct {
	Node
	State State
}

// Locks is who holds and who waits.
type Locks struct {
	Contenders []Contender // by the lock's path, and then in line
	Unread     []string    // nodes that may not be read, and so may hide more
}

// ReadLocks finds the locks, elections and claimed queue items at and below top.
func ReadLocks(ctx context.Context, c zkclient.Client, top string) (Locks, error) {
	nodes, err := readNodes(ctx, c, top, -1, func(n Node) bool { return n.Stat.EphemeralOwner != 0 })
	var locks Locks
	children := map[string][]Node{}
	for _, n := range nodes {
		if n.Path != top {
			children[path.Dir(n.Path)] = append(children[path.Dir(n.Path)], n)
		}
		if n.Stat == nil {
			locks.Unread = append(locks.Unread, n.Path)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(children)) {
		locks.Contenders = append(locks.Contenders, claimAmong(children[dir])...)
		locks.Contenders = append(locks.Contenders, lineAmong(children[dir])...)
	}
	return locks, err
}

// claimAmong finds the holder of a SimpleLock or of a queue's item, whose token has its data.
func claimAmong(siblings []Node) []Contender {
	named := func(name string) int {
		return slices.IndexFunc(siblings, func(n Node) bool { return path.Base(n.Path) == name })
	}
	i := named("holder")
	if i < 0 || siblings[i].Stat != nil && !claimID.Match(siblings[i].Data) {
		return nil
	}
	holder := siblings[i]
	if token := named("token-" + string(holder.Data)); token >= 0 {
		holder.Data = siblings[token].Data
	}
	return []Contender{{holder, Holds}}
}

func lineAmong(siblings []Node) (line []Contender) {
	for _, n := range siblings {
		if name := path.Base(n.Path); inLine.MatchString(name) && !member.MatchString(name) {
			line = append(line, Contender{Node: n})
		}
	}
	sequence := func(c Contender) string { return c.Path[len(c.Path)-10:] }
	slices.SortFunc(line, func(a, b Contender) int { return strings.Compare(sequence(a), sequence(b)) })

	onlyReaders, limit := true, math.MaxInt
	for ahead := range line {
		c := &line[ahead]
		reads := reader.MatchString(c.Path)
		onlyReaders, limit = onlyReaders && reads, min(limit, capacity(c.Path))
		switch {
		case atBarrier.MatchString(c.Path):
			c.State = IsAtABarrier
		case onlyReaders:
			c.State = Reads
		case reads:
			c.State = WaitsToRead
		case ahead < limit:
			c.State = Holds
		default:
			c.State = Waits
		}
	}
	return line
}

// capacity is how many may hold the lock for which a node contends.
func capacity(node string) int {
	count := 0
	if match := permits.FindStringSubmatch(node); match != nil {
		count, _ = strconv.Atoi(match[1]) // One that is too large gives the largest.
	}
	return cmp.Or(count, 1)
}
