package zkmem_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/cli/control"
)

// remote steers a server under stress through its control interface, over HTTP.
type remote struct {
	*stress
	control *control.Interface
	client  http.Client
}

func newRemote(s *stress) *remote {
	served, err := control.Serve(s.srv, control.Config{Address: ":0", Servers: s.srv.Addrs(), Log: slog.New(slog.DiscardHandler)})
	noError(s.t, err)
	return &remote{s, served, http.Client{Transport: new(http.Transport), Timeout: 2 * time.Minute}}
}

func (r *remote) close() {
	r.client.CloseIdleConnections()
	r.control.Close()
}

// call reports whether a request succeeded. It may be refused only for the state of the server, which others change meanwhile.
func (r *remote) call(method, path, body string, answer any) bool {
	request, err := http.NewRequest(method, r.control.URL+"/api/"+path, strings.NewReader(body))
	if err != nil {
		r.t.Error(err)
		return false
	}
	response, err := r.client.Do(request)
	if err != nil {
		r.t.Error(err)
		return false
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if slices.Contains([]int{http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict}, response.StatusCode) {
		return false
	}
	if err != nil || response.StatusCode > http.StatusCreated || json.Unmarshal(text, answer) != nil {
		r.t.Errorf("seed %d: %s %s: %s, %v: %.200s", r.seed, method, path, response.Status, err, text)
		return false
	}
	return true
}

func (r *remote) get(path string, answer any) bool { return r.call(http.MethodGet, path, "", answer) }

func (r *remote) post(path string) bool { return r.call(http.MethodPost, path, "", new(struct{})) }

// action is one or more requests. do reports whether they succeeded.
type action struct {
	name string
	do   func(*rand.Rand) bool
}

func (a action) figure() string { return "successes over HTTP: " + a.name }

func (r *remote) try(a action, random *rand.Rand) bool {
	succeeded := a.do(random)
	if succeeded {
		r.figures.add(a.figure())
	}
	return succeeded
}

// lightActions are the questions, and the faults that hit one client.
func (r *remote) lightActions() []action {
	actions := []action{{"status", r.readStatus}, {"tree", r.readTree}, {"request fault", r.injectFault}, {"hold", r.holdRequest}}
	for _, question := range []string{"children?path=/", "node?path=/writer-0", "members", "watches", "calls?limit=50", "fixture"} {
		actions = append(actions, action{question, func(*rand.Rand) bool { return r.get(question, new(json.RawMessage)) }})
	}
	for _, steps := range []string{"expire", "disconnect", "partition heal", "partition-requests heal", "partition-replies heal"} {
		actions = append(actions, action{steps, func(random *rand.Rand) bool {
			sessions := r.sessions()
			return len(sessions) > 0 && r.postInTurn("sessions/"+oneOf(random, sessions...).ID+"/", steps, 5*time.Millisecond)
		}})
	}
	return actions
}

func (r *remote) repeatLightActions(ctx context.Context, random *rand.Rand) {
	for actions := r.lightActions(); ; {
		for _, i := range random.Perm(len(actions)) {
			if ctx.Err() != nil {
				return
			}
			r.try(actions[i], random)
		}
	}
}

// makeOutages takes, once and in any order, each action that drops many clients. It pauses for about the given time in all.
func (r *remote) makeOutages(length time.Duration, random *rand.Rand) {
	outages := []action{{"reset", r.reset}}
	add := func(prefix, steps string) {
		outages = append(outages, action{prefix + steps, func(*rand.Rand) bool { return r.postInTurn(prefix, steps, length/20) }})
	}
	add("", "stop restart")
	add("members/0/", "stop restart")
	add("members/0/", "freeze heal")
	if r.srv.Members() > 1 {
		add("", "elect")
		add("members/1/", "isolate heal")
		add("members/2/", "lag catch-up")
	}
	for _, i := range random.Perm(len(outages)) {
		time.Sleep(length / time.Duration(len(outages)))
		if !r.try(outages[i], random) {
			r.t.Errorf("seed %d: %s was refused", r.seed, outages[i].name)
		}
	}
}

// postInTurn posts each word of steps after prefix, with a pause between them.
func (r *remote) postInTurn(prefix, steps string, pause time.Duration) bool {
	for i, step := range strings.Fields(steps) {
		if i > 0 {
			time.Sleep(pause)
		}
		if !r.post(prefix + step) {
			return false
		}
	}
	return true
}

type remoteSession struct{ ID string }

func (r *remote) sessions() (live []remoteSession) {
	r.get("sessions", &live)
	return live
}

func (r *remote) reset(*rand.Rand) bool {
	before := r.sessions()
	r.era.Add(1)
	succeeded := r.post("reset")
	r.era.Add(1)
	for _, session := range r.sessions() {
		if slices.Contains(before, session) {
			r.t.Errorf("seed %d: the session %s has outlived a reset", r.seed, session.ID)
		}
	}
	return succeeded
}

func (r *remote) readStatus(*rand.Rand) bool {
	var status struct{ Nodes int }
	return r.get("status", &status) && r.hasEveryWriter("the status", status.Nodes)
}

func (r *remote) readTree(*rand.Rand) bool {
	var nodes []struct{ Path string }
	return r.get("tree", &nodes) && r.hasEveryWriter("the tree", len(nodes))
}

func (r *remote) hasEveryWriter(what string, nodes int) bool {
	if nodes < stressWriters {
		r.t.Errorf("seed %d: %s has only %d nodes", r.seed, what, nodes)
	}
	return nodes >= stressWriters
}

// inject returns the path of a new fault, and whether it has fired after a short wait.
func (r *remote) inject(fields string) (path string, fired bool) {
	var fault struct {
		ID    int
		Fired bool
	}
	r.call(http.MethodPost, "faults", "{"+fields+"}", &fault)
	path = fmt.Sprint("faults/", fault.ID)
	r.get(path+"?wait=20ms", &fault)
	return path, fault.Fired
}

func (r *remote) injectFault(random *rand.Rand) bool {
	path, fired := r.inject(oneOf(random, `"effect": "lose-request"`, `"effect": "lose-reply"`, `"effect": "expire"`,
		`"effect": "error", "error": "APIError"`, `"effect": "delay", "delay": "50ms"`))
	return r.call(http.MethodDelete, path, "", new(struct{})) && fired
}

func (r *remote) holdRequest(*rand.Rand) bool {
	path, fired := r.inject(`"effect": "hold", "op": "multi"`)
	return r.post(path+"/release") && fired
}
