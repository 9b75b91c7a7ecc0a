package provoke

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	anyVersion     = -1
	sessionTimeout = 10 * time.Second
	sequenceDigits = 10
	// guards is the parent of the nodes that [host.release] makes.
	guards = "/guards"
)

var acl = zk.WorldACL(zk.PermAll)

// A host is a process and one of its clients. Its methods ride out failed links,
// and panic on a refusal that no program expects, which fails the run.
type host struct {
	*sim.Process
	c zkclient.Client
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// prepare makes persistent nodes before the run begins.
func prepare(w *sim.World, paths ...string) {
	for _, path := range paths {
		_, err := w.Admin().Create(path, nil, zk.FlagPersistent, acl)
		must(err)
	}
}

func process(run func(host)) func(*sim.Process) error {
	return func(p *sim.Process) error {
		run(host{p, p.Client()})
		return nil
	}
}

// services starts a service of each name. One whose function returns stays up.
func services(w *sim.World, run func(host), names ...string) {
	for _, name := range names {
		w.Service(name, process(run))
	}
}

// dial opens another session, on go-zookeeper. The caller closes it.
func (h host) dial() host {
	conn, events, err := zk.Connect(h.Servers(), sessionTimeout, zk.WithLogger(h.Logger()))
	must(err)
	return host{h.Process, zkclient.Wrap(conn, events, sessionTimeout)}
}

// work stands for work that needs no ZooKeeper, and is safe to repeat or to overlap.
func (h host) work(what string, d time.Duration) {
	h.workUntil(h.Context(), what, d)
}

// workUntil is work that stops when ctx ends.
func (h host) workUntil(ctx context.Context, what string, d time.Duration) {
	h.Logf("%s", what)
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// listen answers HTTP requests for ever, with the status that handle gives.
func listen(handle func(path string) int) {
	must(http.ListenAndServe(":8080", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(handle(r.URL.Path))
	})))
}

// call reports whether the process of that name answered a request with success.
func call(name, path string) bool {
	client := http.Client{Timeout: 3 * time.Second}
	reply, err := client.Get("http://" + name + ":8080" + path)
	if err != nil {
		return false
	}
	_ = reply.Body.Close()
	return reply.StatusCode == http.StatusOK
}

// failed reports whether a call got no verdict, and if so pauses before the next attempt.
// It panics on a refusal that is not among those expected.
func (h host) failed(err error, expected ...error) bool {
	if zkclient.LinkFailed(err) || zkclient.ServerBusy(err) {
		h.Sleep(time.Second)
		return true
	}
	if !slices.ContainsFunc(expected, func(e error) bool { return errors.Is(err, e) }) {
		must(err)
	}
	return false
}

// create repeats a create until it has a verdict, and reports whether the last attempt
// made a node. An earlier attempt may have made one too.
func (h host) create(path string, flags int32) bool {
	for {
		_, err := h.c.Create(path, []byte(h.Name()), flags, acl)
		if !h.failed(err, zk.ErrNodeExists) {
			return err == nil
		}
	}
}

// remove deletes path, whoever owns it.
func (h host) remove(path string) {
	for {
		if err := h.c.Delete(path, anyVersion); !h.failed(err, zk.ErrNoNode) {
			return
		}
	}
}

// set writes to a persistent node, and returns a version that no other call gets.
func (h host) set(path, data string) int32 {
	for {
		if stat, err := h.c.Set(path, []byte(data), anyVersion); !h.failed(err) {
			return stat.Version
		}
	}
}

// get reads a persistent node.
func (h host) get(path string) (data string, version int32) {
	for {
		if data, stat, err := h.c.Get(path); !h.failed(err) {
			return string(data), stat.Version
		}
	}
}

// list returns the paths of dir's children, as of the call or later.
func (h host) list(dir string) []string {
	for {
		if _, err := h.c.Sync(dir); h.failed(err) {
			continue
		}
		names, _, err := h.c.Children(dir)
		if h.failed(err) {
			continue
		}
		var paths []string
		for _, name := range slices.Sorted(slices.Values(names)) {
			paths = append(paths, dir+"/"+name)
		}
		return paths
	}
}

// line lists sequential nodes, oldest first.
func (h host) line(dir string) []string {
	return slices.SortedFunc(slices.Values(h.list(dir)), func(a, b string) int {
		return strings.Compare(a[len(a)-sequenceDigits:], b[len(b)-sequenceDigits:])
	})
}

// owner returns the session of an ephemeral node, or zero if the node has gone.
func (h host) owner(path string) int64 {
	for {
		exists, stat, err := h.c.Exists(path)
		if h.failed(err) {
			continue
		}
		if !exists {
			return 0
		}
		return stat.EphemeralOwner
	}
}

// watch is owner with a watch, which is set even if the node has gone.
func (h host) watch(path string) (owner int64, changed <-chan zk.Event) {
	for {
		exists, stat, changed, err := h.c.ExistsW(path)
		if h.failed(err) {
			continue
		}
		if !exists {
			return 0, changed
		}
		return stat.EphemeralOwner, changed
	}
}

// awaitGone returns once it has seen an ephemeral node absent.
func (h host) awaitGone(path string) {
	for {
		owner, changed := h.watch(path)
		if owner == 0 {
			return
		}
		<-changed
	}
}

// awaitChange returns when an ephemeral node changes or has gone, or session has ended.
func (h host) awaitChange(path string, session int64) {
	if owner, changed := h.watch(path); owner != 0 && h.c.SessionID() == session {
		<-changed
	}
}

// session waits until the client has a session, and returns it.
func (h host) session() int64 {
	for {
		if status, err := zkclient.AwaitSession(context.Background(), h.c); !h.failed(err) {
			return status.SessionID
		}
	}
}

// awaitExpiry returns once the client knows that session has ended. It sends nothing.
func (h host) awaitExpiry(session int64) {
	h.awaitExpiryOr(session, nil)
}

// awaitExpiryOr also returns when timeout fires.
func (h host) awaitExpiryOr(session int64, timeout <-chan time.Time) {
	for {
		status := h.c.Status()
		if status.SessionID != session || status.Closed {
			return
		}
		select {
		case <-status.Changed:
		case <-timeout:
			return
		}
	}
}

// A claim is the outcome of one try for an ephemeral node with a fixed name.
type claim struct {
	won     bool
	owner   int64           // zero if a rival had the node, and it has gone since
	changed <-chan zk.Event // a watch on the node, unless the claim was won
}

// claim tries to make path ephemeral. It knows its own node after a lost reply.
func (h host) claim(path string) claim {
	session := h.session()
	if h.create(path, zk.FlagEphemeral) && h.c.SessionID() == session {
		return claim{won: true, owner: session}
	}
	owner, changed := h.watch(path)
	return claim{won: owner != 0 && owner == h.c.SessionID(), owner: owner, changed: changed}
}

// register waits until it owns path, and returns the session that does.
func (h host) register(path string) int64 {
	for {
		c := h.claim(path)
		if c.won {
			return c.owner
		}
		if c.owner != 0 {
			<-c.changed
		}
	}
}

// release deletes a node that session has claimed, and never a successor's: the same
// multi deletes a guard node, which is there only once and only while session lasts.
func (h host) release(path string, session int64) {
	guard := h.enqueue(guards)
	defer h.remove(guard.path)
	for guard.session == session {
		_, err := h.c.Multi(
			&zk.DeleteRequest{Path: guard.path, Version: anyVersion},
			&zk.DeleteRequest{Path: path, Version: anyVersion},
		)
		if !h.failed(err, zk.ErrNoNode) {
			return
		}
	}
}

// A ticket is an ephemeral sequential node, and the session that owns it.
type ticket struct {
	dir, path string
	session   int64
}

// enqueue adds exactly one node to dir, and finds it by its prefix.
func (h host) enqueue(dir string) ticket {
	h.session() // UniqueID needs one.
	prefix := dir + "/" + h.c.UniqueID() + "-"
	for {
		_, err := h.c.Create(prefix, nil, zk.FlagEphemeralSequential, acl)
		h.failed(err) // The listing gives the verdict.
		for _, path := range h.list(dir) {
			if !strings.HasPrefix(path, prefix) {
				continue
			}
			if session := h.owner(path); session != 0 {
				return ticket{dir, path, session}
			}
		}
	}
}

// ahead returns the nodes before t, and whether t is still in line.
func (h host) ahead(t ticket) (paths []string, inLine bool) {
	line := h.line(t.dir)
	place := slices.Index(line, t.path)
	return line[:max(place, 0)], place >= 0
}

// awaitTurn reports true when t is first in line, and false if t has gone.
func (h host) awaitTurn(t ticket) bool {
	for {
		ahead, inLine := h.ahead(t)
		if len(ahead) == 0 {
			return inLine
		}
		h.awaitChange(ahead[len(ahead)-1], t.session)
	}
}

// lock waits until it has the first ticket in dir.
func (h host) lock(dir string) ticket {
	for {
		if t := h.enqueue(dir); h.awaitTurn(t) {
			return t
		}
	}
}

// A locker is a lock or a semaphore from package recipes.
type locker interface {
	Do(context.Context, func(context.Context, *recipes.Hold) error) error
}

// under runs job while it holds l. The job's context ends if the hold is lost.
func (h host) under(ctx context.Context, l locker, job func(context.Context)) {
	err := l.Do(ctx, func(ctx context.Context, _ *recipes.Hold) error {
		job(ctx)
		return nil
	})
	h.failed(err, recipes.ErrLost, ctx.Err())
}
