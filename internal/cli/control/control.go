// Package control lets a program in any language, or a person with a browser, steer a
// zkmem server: JSON over HTTP, and a page that uses it. docs/control-api.md has every path.
package control

import (
	"embed"
	"errors"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

//go:embed page
var page embed.FS

// Config is where to listen, and what to tell of the server.
type Config struct {
	Address string   // host:port; no host means loopback
	Hosts   []string // names by which it may be reached, beside localhost and the host of Address
	Servers []string // the address of each member
	Log     *slog.Logger
}

// Interface is a control interface that is being served.
type Interface struct {
	// URL has no final slash.
	URL  string
	http *http.Server
}

// api has what the handlers share.
type api struct {
	srv     *zkmem.Server
	inner   *server.Server
	servers []string
	faults  faultTable
	calls   callRing
	actions atomic.Int64 // with the zxid, it tells the page when to read the tree again
}

// The handlers, by topic.
type (
	actionAPI struct{ *api }
	faultAPI  struct{ *api }
	statusAPI struct{ *api }
	treeAPI   struct{ *api }
)

// Serve serves srv's interface until Close.
func Serve(srv *zkmem.Server, cfg Config) (*Interface, error) {
	host, port, _ := net.SplitHostPort(cfg.Address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return nil, errors.New("want host:port, with a port from 0 to 65535")
	}
	if host == "" {
		host = loopback
	}
	ln, err := net.Listen("tcp", net.JoinHostPort(host, port))
	if err != nil {
		return nil, err
	}
	a := &api{srv: srv, inner: (*server.Server)(srv), servers: cfg.Servers}
	a.inner.Tap(a.calls.add)
	names := append([]string{"localhost", host}, cfg.Hosts...)
	httpServer := &http.Server{
		Handler: guard(names, a.routes()), ReadHeaderTimeout: time.Minute,
		ErrorLog: slog.NewLogLogger(cfg.Log.Handler(), slog.LevelWarn),
	}
	go func() { _ = httpServer.Serve(ln) }() // It ends only with Close.
	return &Interface{URL: urlOf(ln.Addr().(*net.TCPAddr)), http: httpServer}, nil
}

const loopback = "127.0.0.1"

func urlOf(addr *net.TCPAddr) string {
	if addr.IP.IsUnspecified() {
		return "http://" + net.JoinHostPort(loopback, strconv.Itoa(addr.Port))
	}
	return "http://" + addr.String()
}

// Close hangs up on every caller.
func (i *Interface) Close() { i.http.Close() }

func (a *api) routes() http.Handler {
	actions, faults, status, tree := actionAPI{a}, faultAPI{a}, statusAPI{a}, treeAPI{a}
	mux := http.NewServeMux()
	for pattern, methods := range map[string]resource{
		"/api/status":                 {"GET": get(status.show)},
		"/api/members":                {"GET": get(status.listMembers)},
		"/api/members/{id}/{action}":  {"POST": a.act(actions.actOnMember)},
		"/api/sessions":               {"GET": get(status.listSessions)},
		"/api/sessions/{id}/{action}": {"POST": a.act(actions.actOnSession)},
		"/api/overload":               {"POST": actions.setOverload},
		"/api/faults":                 {"GET": get(faults.list), "POST": faults.inject},
		"/api/faults/{id}":            {"GET": get(faults.show, "wait"), "DELETE": a.act(faults.remove)},
		"/api/faults/{id}/release":    {"POST": a.act(faults.release)},
		"/api/node":                   {"GET": get(tree.showNode, "path")},
		"/api/children":               {"GET": get(tree.listChildren, "path", "from", "limit")},
		"/api/tree":                   {"GET": get(tree.showTree, "path")},
		"/api/fixture":                {"GET": tree.saveFixture, "PUT": tree.loadFixture},
		"/api/sequence":               {"POST": tree.setSequence},
		"/api/watches":                {"GET": get(status.listWatches, "path")},
		"/api/calls":                  {"GET": get(a.calls.list, "after", "limit")},
		"/api/wait":                   {"GET": get(tree.wait, "path", "for", "count", "timeout")},
	} {
		mux.Handle(pattern, methods)
	}
	for name, action := range actions.onServer() {
		mux.Handle("/api/"+name, resource{"POST": a.act(func(*http.Request) error { return conflict(action()) })})
	}
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		writeError(w, refuse(http.StatusNotFound, "there is nothing at %q", r.URL.Path))
	})
	files, _ := fs.Sub(page, "page") // The name is valid.
	mux.Handle("/", resource{"GET": func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Content-Security-Policy", "default-src 'self'; img-src data:; frame-ancestors 'none'; form-action 'none'; base-uri 'none'")
		http.FileServerFS(files).ServeHTTP(w, r)
		return nil
	}})
	return mux
}
