package sweep

import (
	"slices"
	"strings"
	"unique"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/server"
)

// anyName in a site's path stands for any one name.
const anyName = "*"

// site is a kind of request, in a form that is the same in every run. Its path has a star for each number or id.
type site struct {
	op   server.Op
	path string
}

func siteOf(req *proto.Request) site {
	path := req.Path
	if len(req.Ops) > 0 {
		path = req.Ops[0].Path
	}
	return site{server.Op(req.Op.String()), mapNames(path, form.Of)}
}

func mapNames(path string, change func(name string) string) string {
	names := strings.Split(path, "/")
	for i := range names {
		names[i] = change(names[i])
	}
	return strings.Join(names, "/")
}

func (s site) covers(other site) bool {
	return s == other || s.op == other.op &&
		slices.EqualFunc(strings.Split(s.path, "/"), strings.Split(other.path, "/"), func(a, b string) bool { return a == b || a == anyName })
}

// history is a run's requests, from all its clients, in order.
type history []unique.Handle[site]

// aim returns a fault on the request at index, which pattern must cover.
func (h history) aim(effect server.Effect, index int, pattern site) Fault {
	f := Fault{Effect: effect, site: pattern}
	for _, request := range h[:index+1] {
		if pattern.covers(request.Value()) {
			f.nth++
		}
	}
	return f
}

// find returns the index of the request that f hits, or else of the last.
func (h history) find(f Fault) int {
	for i, request := range h {
		if f.site.covers(request.Value()) {
			f.nth--
		}
		if f.nth == 0 {
			return i
		}
	}
	return len(h) - 1
}
