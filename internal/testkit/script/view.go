package script

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// View words what a server says so that it reads the same on every server:
// without its root, session ids, clock, hash order or first zxid.
type View struct {
	root     string
	zxid     func(int64) string
	sessions map[int64]string
	seen     []int64         // zxids, sorted
	times    map[int64]int64 // by zxid
}

// NewView is for a case played under root, which is empty for the top of the
// tree. If zxid is nil, a zxid is shown as its rank among those seen so far,
// which writes by strangers do not disturb.
func NewView(root string, zxid func(int64) string) *View {
	v := &View{root: root, zxid: zxid, sessions: make(map[int64]string), times: make(map[int64]int64)}
	if zxid == nil {
		v.zxid = func(zxid int64) string { return strconv.Itoa(slices.Index(v.seen, zxid) + 1) }
	}
	return v
}

// Target is the path to send for op.
func (v *View) Target(op Op) string {
	switch {
	case !strings.HasPrefix(op.Path, "/"):
		return op.Path
	case op.Path == "/" && v.root != "" && !strings.HasPrefix(op.Verb, "create"):
		return v.root
	}
	return v.root + op.Path // A sequential create of the root itself would land beside it.
}

// Path undoes Target, and quotes the result if it needs that.
func (v *View) Path(path string) string {
	if path != "" {
		path = cmp.Or(strings.TrimPrefix(path, v.root), "/")
	}
	if quoted := strconv.Quote(path); !strings.HasPrefix(path, "/") || quoted[1:len(quoted)-1] != path || strings.ContainsAny(path, " ;") {
		return quoted
	}
	return path
}

// NameSession has a session shown by its actor's name, with a prime for each earlier one.
func (v *View) NameSession(id int64, actor string) {
	if _, ok := v.sessions[id]; ok {
		return
	}
	earlier := 0
	for _, other := range v.sessions {
		if strings.TrimRight(other, "'") == actor {
			earlier++
		}
	}
	v.sessions[id] = actor + strings.Repeat("'", earlier)
}

// Session is the name of a session.
func (v *View) Session(id int64) string { return cmp.Or(v.sessions[id], fmt.Sprintf("%#x", id)) }

// Stat leaves out what is zero. It shows a time only if it is far from now, or
// not the time that the same zxid had before.
func (v *View) Stat(s *zk.Stat) string {
	if s == nil {
		return "nil"
	}
	for _, zxid := range []int64{s.Czxid, s.Mzxid, s.Pzxid} {
		if i, found := slices.BinarySearch(v.seen, zxid); !found && zxid != 0 {
			v.seen = slices.Insert(v.seen, i, zxid)
		}
	}
	var fields []string
	add := func(name string, value int64, format func(int64) string) {
		if value != 0 {
			fields = append(fields, name+"="+format(value))
		}
	}
	number := func(n int64) string { return strconv.FormatInt(n, 10) }
	add("czxid", s.Czxid, v.zxid)
	add("mzxid", s.Mzxid, v.zxid)
	add("pzxid", s.Pzxid, v.zxid)
	add("version", int64(s.Version), number)
	add("cversion", int64(s.Cversion), number)
	add("aversion", int64(s.Aversion), number)
	add("length", int64(s.DataLength), number)
	add("children", int64(s.NumChildren), number)
	add("owner", s.EphemeralOwner, v.Session)
	fields = append(fields, v.oddTime("ctime", s.Czxid, s.Ctime)...)
	fields = append(fields, v.oddTime("mtime", s.Mzxid, s.Mtime)...)
	return "{" + strings.Join(fields, " ") + "}"
}

func (v *View) oddTime(name string, zxid, millis int64) []string {
	const skew = 24 * time.Hour
	v.times[zxid] = cmp.Or(v.times[zxid], millis)
	switch {
	case zxid == 0 && millis == 0:
		return nil
	case zxid == 0:
		return []string{name + "=set"}
	case v.times[zxid] != millis || time.Since(time.UnixMilli(millis)).Abs() > skew:
		return []string{fmt.Sprint(name, "=", millis)}
	}
	return nil
}

// Event words a watch event.
func (v *View) Event(actor string, event zk.EventType, path string) string {
	return actor + " hears " + strings.TrimPrefix(event.String(), "Event") + " " + v.Path(path)
}

// Data tells null from empty, and gives only the length of what is long.
func Data(data []byte) string {
	const longest = 100
	switch {
	case data == nil:
		return "null"
	case len(data) > longest:
		return fmt.Sprintf("<%d bytes>", len(data))
	}
	return strconv.Quote(string(data))
}

// Set words names whose order means nothing.
func Set(names []string) string { return fmt.Sprintf("%q", slices.Sorted(slices.Values(names))) }

// ACL is what acl= reads. Neighbouring digest entries with equal permissions
// are sorted, since the scheme "auth" expands to them in hash order.
func ACL(acl []zk.ACL) string {
	entries := make([]string, len(acl))
	start := 0
	for i, entry := range acl {
		if entry.Scheme != "digest" || acl[start].Scheme != "digest" || entry.Perms != acl[start].Perms {
			start = i
		}
		if name, _, _ := strings.Cut(entry.ID, ":"); entry == userACL(entry.Perms, name) {
			entry.Scheme, entry.ID = "user", name
		}
		entries[i] = entry.Scheme + ":" + entry.ID + ":" + formatPerms(entry.Perms)
		slices.Sort(entries[start : i+1])
	}
	return "acl=" + strings.Join(entries, ",")
}
