package control

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/zkmem"
)

var open = zk.WorldACL(zk.PermAll)

// rig is a server, its interface and one client, which owns /worker.
type rig struct {
	t       testing.TB
	srv     *zkmem.Server
	url     string
	c       *zkmem.Client
	session string
}

func newRig(t testing.TB, opts ...zkmem.Option) *rig {
	srv := zkmem.New(append(opts, zkmem.Tick(zkmem.MaxTick))...)
	t.Cleanup(srv.Close)
	served, err := Serve(srv, Config{Address: ":0", Hosts: []string{"zksim.test"}, Servers: srv.Addrs(), Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(served.Close)
	r := &rig{t: t, srv: srv, url: served.URL, c: srv.Connect()}
	r.session = fmt.Sprintf("%#x", r.c.SessionID())
	r.create("/worker", "busy", zk.FlagEphemeral)
	return r
}

func (r *rig) create(path, data string, flags int32) {
	r.t.Helper()
	if _, err := r.c.Create(path, []byte(data), flags, open); err != nil {
		r.t.Fatal(err)
	}
}

// send takes "METHOD PATH [BODY]", in which SESSION stands for the client's, and pairs of a header and its value.
func (r *rig) send(request string, headers ...string) (status int, answer string) {
	r.t.Helper()
	parts := append(strings.SplitN(strings.ReplaceAll(request, "SESSION", r.session), " ", 3), "")
	req, err := http.NewRequest(parts[0], r.url+parts[1], strings.NewReader(parts[2]))
	if err != nil {
		r.t.Fatal(err)
	}
	for header := range slices.Chunk(headers, 2) {
		req.Header.Set(header[0], header[1])
	}
	req.Host = req.Header.Get("Host")
	response, err := http.DefaultClient.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, strings.ReplaceAll(string(body), r.session, "SESSION")
}

// want sends a request that must succeed, with each of texts in its answer.
func (r *rig) want(request string, texts ...string) {
	r.t.Helper()
	status, answer := r.send(request)
	if status >= 300 || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(answer, text) }) {
		r.t.Fatalf("%s: %d %s\nwant %s", request, status, answer, texts)
	}
}

func TestEachActionShowsInTheStatus(t *testing.T) {
	for actions, want := range map[string]string{
		"stop":                                `"running":false`,
		"stop restart":                        `"connected":true`,
		"restart-empty":                       `"nodes":4`,
		"members/0/stop members/1/stop reset": `"running":true,"leader":true`,
		"elect members/leader/lag":            `"leader":true,"isolated":false,"frozen":false,"lagging":true},{"index":2`,
		"depose":                              `"leader":false,"isolated":true`,
		"members/2/stop":                      `"running":false,"leader":false,"isolated":false,"frozen":false,"lagging":false}]`,
		"members/2/stop members/2/restart":    `"running":true,"leader":false,"isolated":false,"frozen":false,"lagging":false}]`,
		"members/2/isolate":                   `"isolated":true,"frozen":false`,
		"members/2/freeze":                    `"frozen":true`,
		"members/2/freeze members/2/heal":     `"isolated":false,"frozen":false,"lagging":false}]`,
		"members/2/lag members/2/catch-up":    `"lagging":false}]`,
		"sessions/SESSION/expire":             `"nodes":4`,
		"sessions/all/expire":                 `"nodes":4`,
		"sessions/SESSION/disconnect":         `"connected":true,"member":1`,
		"sessions/SESSION/partition":          `[{"session":"SESSION","cut":"both"}]`,
		"sessions/SESSION/partition-requests": `"cut":"requests"`,
		"sessions/all/partition-replies":      `[{"session":"new","cut":"replies"},{"session":"SESSION"`,
		"sessions/SESSION/heal":               `"partitions":[]`,
		"sessions/all/partition reset":        `"partitions":[]`,
		"sessions/SESSION/partition sessions/SESSION/expire sessions/SESSION/heal": `"partitions":[]`,
	} {
		r := newRig(t, zkmem.Ensemble(3))
		for action := range strings.FieldsSeq(actions) {
			r.want("POST /api/" + action)
		}
		r.want("GET /api/status", want)
	}
}

func TestAnInjectedFaultSkipsAndSaysThatItFired(t *testing.T) {
	r := newRig(t)
	r.want(`POST /api/faults {"effect": "lose-reply", "op": "set", "path": "/work", "session": "SESSION", "skip": 1}`, `"id":1`)
	r.want(`POST /api/faults {"effect": "error", "op": "get", "error": "QuotaExceeded"}`, `"id":2`)
	r.want(`POST /api/faults {"effect": "lose-request"}`)
	r.want("DELETE /api/faults/3")
	_, first := r.c.Set("/worker", []byte("a"), -1)
	r.want("GET /api/faults/1?wait=1ms", `"fired":false`)
	_, second := r.c.Set("/worker", []byte("b"), -1)
	_, _, refused := r.c.Get("/worker")
	if first != nil || !errors.Is(second, zk.ErrConnectionClosed) || !errors.Is(refused, zkmem.ErrQuotaExceeded) {
		t.Fatal(first, second, refused)
	}
	r.want("GET /api/faults/1?wait=1h", `"fired":true,"hit":{"session":"SESSION","request":"set /worker \"b\""}`)
	r.want("GET /api/calls?after=3", `[{"number":4,`, `"fault":"lose-reply"`, `"error":"QuotaExceeded"`)
	r.want("GET /api/node?path=/worker", `"data":"b"`)

	r.want(`POST /api/faults {"effect": "hold", "op": "delete"}`, `"id":4`)
	deleted := make(chan error)
	go func() { deleted <- r.c.Delete("/worker", -1) }()
	r.want("GET /api/faults/4?wait=1h", `"fired":true`)
	r.want("GET /api/node?path=/worker")
	r.want("POST /api/faults/4/release")
	if err := <-deleted; err != nil {
		t.Fatal(err)
	}
	r.want("POST /api/reset")
	r.want("GET /api/faults", "[]")
	if _, calls := r.send("GET /api/calls"); strings.Contains(calls, "/worker") {
		t.Error("after a reset: ", calls)
	}
}

func TestQuestions(t *testing.T) {
	r := newRig(t)
	r.want("GET /api/sessions", `"id":"SESSION"`, `"ephemerals":["/worker"]`)
	r.create("/q", "\xff", 0)
	r.want(`POST /api/sequence {"path": "/q", "next": 7}`)
	for range 3 {
		r.create("/q/n", "", zk.FlagSequence)
	}
	_, _, _, _ = r.c.ChildrenW("/q")
	r.want("GET /api/node?path=/q", `"data":null,"base64":"/w=="`, `"acl":["world:anyone:rwcda"]`, `"children":3`)
	r.want("GET /api/tree", `[{"path":"/q"`, `"/q/n0000000009"`, `"kind":"ephemeral","owner":"SESSION"`)
	r.want("GET /api/children?path=/q&from=n0000000008&limit=1", `[{"path":"/q/n0000000008","kind":"persistent","children":0}],"before":1,"total":3,"next":"n0000000009"`)
	r.want("GET /api/watches", `[{"session":"SESSION","path":"/q","kind":"child"}]`)
	r.want("GET /api/members", r.srv.Addr())
	for _, query := range []string{"path=/q", "path=/none&for=no-node", "path=/q&for=children&count=3", "path=/q&for=watch"} {
		r.want("GET /api/wait?" + query)
	}
	go func() { _, _ = r.c.Create("/late", nil, 0, open) }()
	r.want("GET /api/wait?path=/late&timeout=1h")
	r.want("GET /api/node?path=/late", `"data":null`)

	_, fixture := r.send("GET /api/fixture")
	r.want("POST /api/reset")
	r.want("GET /api/tree", "[]")
	r.want("PUT /api/fixture " + fixture)
	r.want("GET /api/node?path=/q/n0000000009")
}

func TestOnlyTheLatestCallsAreKept(t *testing.T) {
	r := newRig(t)
	for range 2*keptCalls - 1 {
		_, _, _ = r.c.Exists("/")
	}
	_, _, _ = r.c.Exists("/" + strings.Repeat("x", 10*longestText))
	r.want("GET /api/calls", fmt.Sprintf(`[{"number":%d,`, keptCalls+3), "... (20001 bytes)")
	r.want("GET /api/calls?after=9223372036854775807", "[]")
}

func TestBadInputNamesItsCauseAndChangesNothing(t *testing.T) {
	r := newRig(t)
	_, before := r.send("GET /api/status")
	for request, want := range map[string]string{
		"GET /api/stop":                                                 "405 takes POST",
		"POST /api/explode":                                             "404 nothing at",
		"GET /api/nodes":                                                "404 nothing at",
		"POST /api/stop?member=1":                                       "400 no query",
		`POST /api/stop {"member": 1}`:                                  "400 takes no body",
		"POST /api/depose":                                              "409 needs an ensemble",
		"POST /api/members/0/isolate":                                   "409 needs an ensemble",
		"POST /api/members/1/stop":                                      "404 no member",
		"POST /api/sessions/12/expire":                                  "400 hex with 0x",
		"POST /api/sessions/0x0/partition":                              "400 no session id",
		"POST /api/sessions/0x12/partition":                             "404 no live session 0x12",
		"POST /api/sessions/0xffffffffffffffff/expire":                  "400 no session id",
		"POST /api/sessions/all/kill":                                   "404 disconnect",
		"POST /api/faults":                                              "400 no effect",
		"POST /api/faults effect=hold":                                  "400 not a JSON object",
		`POST /api/faults {"effect": "hold"`:                            "400 unexpected EOF",
		`POST /api/faults {"effect": "hold"} {}`:                        "400 goes on",
		`POST /api/faults {"effect": "hold", "pth": "/"}`:               "400 pth",
		`POST /api/faults {"effect": "hold", "skip": "1"}`:              "400 of type int",
		`POST /api/faults {"effect": "hold", "skip": -1}`:               "400 negative",
		`POST /api/faults {"effect": "hold", "op": "setData"}`:          "400 no op",
		`POST /api/faults {"effect": "hold", "path": "app"}`:            "400 slash",
		`POST /api/faults {"effect": "hold", "session": "0x12"}`:        "404 no live session",
		`POST /api/faults {"effect": "hold", "delay": "1s"}`:            "400 goes with",
		`POST /api/faults {"effect": "delay"}`:                          "400 positive duration",
		`POST /api/faults {"effect": "error", "error": "Oops"}`:         "400 NoAuth",
		"POST /api/faults " + strings.Repeat(" ", maxBody) + "{}":       "413 too large",
		"DELETE /api/faults/1":                                          "404 no fault",
		"GET /api/node?path=/none":                                      "404 no node",
		"GET /api/node?path=/worker/":                                   "400 no node can have",
		"GET /api/node?pth=/worker":                                     "400 no parameter",
		"GET /api/watches?path=x":                                       "400 no node can have",
		"GET /api/children?limit=-1":                                    "400 whole number",
		"GET /api/wait":                                                 "400 missing",
		"GET /api/wait?path=/a&for=children":                            "400 go together",
		"GET /api/wait?path=/a&for=ever":                                "400 no-node",
		"GET /api/wait?path=/a&timeout=5":                               "400 positive duration",
		"GET /api/wait?path=/a&timeout=1ms":                             "408 waiting for the node /a",
		`POST /api/sequence {"path": "/"}`:                              "400 next",
		`PUT /api/fixture {"version": 1, "nodes": {"/a": "", "b": ""}}`: "400 line 1",
	} {
		status, answer := r.send(request)
		if code, cause, _ := strings.Cut(want, " "); fmt.Sprint(status) != code || !strings.Contains(answer, cause) || !strings.HasPrefix(answer, `{"error":`) {
			t.Errorf("%.80s: %d %s, want %s", request, status, answer, want)
		}
	}
	r.want("GET /api/status", before)
	r.want("GET /api/faults", "[]")
}

func TestOnlyItsOwnPageAndProgramsMayUseIt(t *testing.T) {
	r := newRig(t)
	if !strings.HasPrefix(r.url, "http://127.0.0.1:") {
		t.Errorf("with no host it listens at %s", r.url)
	}
	for _, headers := range [][]string{
		{"Origin", "http://other.test"}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site"},
		{"Host", "other.test:80"}, {"Host", "localhost.other.test"},
		{"Host", "other.test", "Origin", "http://other.test", "Sec-Fetch-Site", "same-origin"},
	} {
		for _, request := range []string{"POST /api/reset", "GET /api/tree"} {
			if status, answer := r.send(request, headers...); status != http.StatusForbidden {
				t.Errorf("%s with %v: %d %s", request, headers, status, answer)
			}
		}
	}
	for _, headers := range [][]string{{"Origin", r.url, "Sec-Fetch-Site", "same-origin"}, {"Host", "LocalHost:1"}, {"Host", "[::1]:1"}, {"Host", "zksim.test"}} {
		if status, answer := r.send("GET /api/node?path=/worker", headers...); status != http.StatusOK {
			t.Errorf("%v: %d %s", headers, status, answer)
		}
	}
}

func TestFirstByNameIsTheStartOfASort(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		paths := rapid.SliceOfDistinct(rapid.StringMatching("/[a-d]{1,4}"), rapid.ID).Draw(t, "paths")
		count := rapid.IntRange(1, 8).Draw(t, "count")
		var nodes []*core.Node
		for _, path := range paths {
			nodes = append(nodes, &core.Node{Path: path})
		}
		slices.Sort(paths)
		if !slices.EqualFunc(firstByName(nodes, count), paths[:min(count, len(paths))], func(n *core.Node, path string) bool { return n.Path == path }) {
			t.Fatal("they differ")
		}
	})
}

func (r *rig) fill(parent string, children int) {
	r.create(parent, "", 0)
	for range children {
		r.create(parent+"/job-", "some work", zk.FlagSequence)
	}
}

func BenchmarkWith100000Nodes(b *testing.B) {
	for _, request := range []string{"GET /api/status", "GET /api/children?path=/big&limit=100", "GET /api/tree", "POST /api/reset"} {
		b.Run(strings.Split(request, "/")[2], func(b *testing.B) {
			r := newRig(b)
			r.fill("/big", 100_000)
			for b.Loop() {
				r.want(request)
			}
		})
	}
}

func TestOverload(t *testing.T) {
	r := newRig(t)
	r.want(`POST /api/overload {"throttled": 1, "commitTime": "1ms"}`)
	r.want("GET /api/status", `"overload":{"throttled":1,"commitTime":"1ms"}`)
	if _, _, err := r.c.Get("/worker"); !errors.Is(err, zkmem.ErrThrottled) {
		t.Error(err)
	}
	for body, want := range map[string]string{`{"throttled": 50}`: "from 0 to 1", `{"commitTime": "3"}`: "positive duration"} {
		if status, answer := r.send("POST /api/overload " + body); status != http.StatusBadRequest || !strings.Contains(answer, want) {
			t.Errorf("%s: %d %s", body, status, answer)
		}
	}
	for _, end := range []string{"POST /api/overload", "POST /api/reset"} {
		r.want(`POST /api/overload {"throttled": 1}`)
		r.want(end)
		if _, _, err := r.srv.Connect().Get("/"); err != nil {
			t.Errorf("after %s: %v", end, err)
		}
	}
}
