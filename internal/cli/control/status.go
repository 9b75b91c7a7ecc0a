package control

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

type statusJSON struct {
	Servers     string          `json:"servers"`
	Revision    string          `json:"revision"`
	Nodes       int             `json:"nodes"`
	Connections int             `json:"connections"`
	Members     []memberJSON    `json:"members"`
	Sessions    []sessionJSON   `json:"sessions"`
	Partitions  []partitionJSON `json:"partitions"`
	Overload    overloadJSON    `json:"overload,omitzero"`
	Harm        string          `json:"harm,omitempty"`
}

type memberJSON struct {
	Index    int    `json:"index"`
	Address  string `json:"address"`
	Running  bool   `json:"running"`
	Leader   bool   `json:"leader"`
	Isolated bool   `json:"isolated"`
	Frozen   bool   `json:"frozen"`
	Lagging  bool   `json:"lagging"`
}

// An id is text, since a JavaScript number has too few bits.
type sessionJSON struct {
	ID         string   `json:"id"`
	Timeout    int64    `json:"timeoutMs"`
	Connected  bool     `json:"connected"`
	Member     *int     `json:"member"`
	Ephemerals []string `json:"ephemerals,omitzero"`
}

type partitionJSON struct {
	Session string `json:"session"`
	Cut     string `json:"cut"`
}

var cuts = map[network.Ways]string{network.UpOnly: "requests", network.DownOnly: "replies", network.BothWays: "both"}

func (a statusAPI) show(*http.Request) (statusJSON, error) {
	actions := a.actions.Load()
	o := a.inner.Inspect().Overview()
	status := statusJSON{
		Servers: strings.Join(a.servers, ","), Revision: fmt.Sprint(o.Zxid, ".", actions), Nodes: o.Nodes, Connections: a.srv.Connections(),
		Members: a.describeMembers(o), Sessions: []sessionJSON{}, Partitions: []partitionJSON{},
	}
	status.Overload = describeOverload(o.Overload)
	if harm := a.srv.Harm(); harm != nil {
		status.Harm = harm.Error()
	}
	for _, s := range o.Sessions {
		status.Sessions = append(status.Sessions, describeSession(s))
	}
	for _, session := range slices.Sorted(maps.Keys(o.Partitions)) {
		id := describe.Session(session)
		if session == 0 {
			id = "new"
		}
		status.Partitions = append(status.Partitions, partitionJSON{id, cuts[o.Partitions[session]]})
	}
	return status, nil
}

func (a statusAPI) describeMembers(o server.Overview) (members []memberJSON) {
	for i, m := range o.Members {
		members = append(members, memberJSON{i, a.servers[i], m.Running, m.Leader, m.Isolated, m.Frozen, m.Lagging})
	}
	return members
}

func describeSession(s server.Session) sessionJSON {
	session := sessionJSON{ID: describe.Session(s.ID), Timeout: s.Timeout.Milliseconds(), Connected: s.Connected}
	if s.Connected {
		session.Member = &s.Member
	}
	return session
}

func (a statusAPI) listMembers(*http.Request) ([]memberJSON, error) {
	return a.describeMembers(a.inner.Inspect().Overview()), nil
}

func (a statusAPI) listSessions(*http.Request) ([]sessionJSON, error) {
	sessions := []sessionJSON{}
	for _, s := range a.inner.Inspect().Sessions() {
		session := describeSession(s)
		session.Ephemerals = append([]string{}, s.Ephemerals...)
		sessions = append(sessions, session)
	}
	return sessions, nil
}

type watchJSON struct {
	Session string          `json:"session"`
	Path    string          `json:"path"`
	Kind    zkmem.WatchKind `json:"kind"`
}

func (a statusAPI) listWatches(r *http.Request) ([]watchJSON, error) {
	if _, err := pathParameter(r, "/"); err != nil {
		return nil, err
	}
	watches := []watchJSON{}
	for _, w := range a.srv.Watches(r.URL.Query().Get("path")) {
		watches = append(watches, watchJSON{describe.Session(w.Session), w.Path, w.Kind})
	}
	return watches, nil
}
