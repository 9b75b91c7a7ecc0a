package control

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

const maxFaults = 10_000

// faultSpec is a zkmem.Fault in JSON.
type faultSpec struct {
	Effect  string `json:"effect"`
	Op      string `json:"op,omitempty"`
	Path    string `json:"path,omitempty"`
	Session string `json:"session,omitempty"`
	Skip    int    `json:"skip,omitempty"`
	Error   string `json:"error,omitempty"`
	Delay   string `json:"delay,omitempty"`
}

// hold stands for Injector.Hold, whose fault has no effect.
const hold server.Effect = 0

var effects = map[string]server.Effect{
	server.Word(server.LoseRequest): server.LoseRequest, server.Word(server.LoseReply): server.LoseReply,
	server.Word(server.ReturnError): server.ReturnError, server.Word(server.Delay): server.Delay,
	server.Word(server.ExpireSession): server.ExpireSession, "hold": hold,
}

func (spec faultSpec) parse() (f server.Fault, err error) {
	f = server.Fault{Op: server.Op(spec.Op), Path: spec.Path, Skip: spec.Skip}
	if f.Effect, err = choose("effect", effects, spec.Effect); err != nil {
		return f, err
	}
	if spec.Session != "" {
		if f.Session, err = parseSession(spec.Session); err != nil {
			return f, err
		}
	}
	switch {
	case spec.Error != "" && f.Effect != server.ReturnError:
		return f, errors.New(`the field "error" goes with the effect "error"`)
	case spec.Delay != "" && f.Effect != server.Delay:
		return f, errors.New(`the field "delay" goes with the effect "delay"`)
	case f.Effect == server.ReturnError:
		f.Err, err = choose("error", proto.ErrorsByName(), spec.Error)
	case f.Effect == server.Delay:
		f.Delay, err = parseDuration("delay", spec.Delay)
	}
	return f, err
}

type fault struct {
	id        int
	spec      faultSpec
	injection *server.Injection
}

type faultJSON struct {
	ID int `json:"id"`
	faultSpec
	Fired bool     `json:"fired"`
	Hit   *hitJSON `json:"hit,omitempty"`
}

type hitJSON struct {
	Session string `json:"session"`
	Request string `json:"request"`
}

func (f fault) describe() faultJSON {
	answer := faultJSON{ID: f.id, faultSpec: f.spec}
	if hit := f.injection.Hit(); hit != nil {
		answer.Fired, answer.Hit = true, &hitJSON{describe.Session(hit.Session), hit.Request}
	}
	return answer
}

// withdraw keeps a fault from firing, and lets go of what it holds.
func (f fault) withdraw() {
	f.injection.Cancel()
	f.injection.Release()
}

// faultTable gives injected faults their handles. An id is never used twice.
type faultTable struct {
	mu     sync.Mutex
	faults []fault
	lastID int
}

func (t *faultTable) add(spec faultSpec, inject func() (*server.Injection, error)) (fault, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.faults) == maxFaults {
		return fault{}, refuse(http.StatusConflict, "there are %d faults already; delete some, or reset", maxFaults)
	}
	injection, err := inject()
	if err != nil {
		return fault{}, err
	}
	t.lastID++
	f := fault{t.lastID, spec, injection}
	t.faults = append(t.faults, f)
	return f, nil
}

func (t *faultTable) all() []fault {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.faults)
}

func (t *faultTable) find(id string) (fault, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range t.faults {
		if strconv.Itoa(f.id) == id {
			return f, nil
		}
	}
	return fault{}, refuse(http.StatusNotFound, "there is no fault %q", id)
}

func (t *faultTable) remove(id int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = slices.DeleteFunc(t.faults, func(f fault) bool { return f.id == id })
}

// clear is for a reset. It releases nothing, so that a held write is neither applied nor answered.
func (t *faultTable) clear() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.faults = nil
}

func (a faultAPI) inject(w http.ResponseWriter, r *http.Request) error {
	spec, err := readBody[faultSpec](w, r)
	if err != nil {
		return err
	}
	parsed, err := spec.parse()
	if err != nil {
		return err
	}
	if parsed.Session != 0 && parsed.Session != zkmem.AllSessions && !a.isAlive(parsed.Session) {
		return noSession(parsed.Session)
	}
	inject := a.inner.Injector().Inject
	if parsed.Effect == hold {
		inject = a.inner.Injector().Hold
	}
	f, err := a.faults.add(spec, func() (*server.Injection, error) { return inject(parsed) })
	if err != nil {
		return err
	}
	w.Header().Set("Location", fmt.Sprint("/api/faults/", f.id))
	writeJSON(w, http.StatusCreated, f.describe())
	return nil
}

func (a faultAPI) list(*http.Request) ([]faultJSON, error) {
	list := []faultJSON{}
	for _, f := range a.faults.all() {
		list = append(list, f.describe())
	}
	return list, nil
}

func (a faultAPI) show(r *http.Request) (faultJSON, error) {
	f, err := a.faults.find(r.PathValue("id"))
	if err != nil {
		return faultJSON{}, err
	}
	if r.URL.Query().Has("wait") {
		patience, err := parseDuration("wait", r.URL.Query().Get("wait"))
		if err != nil {
			return faultJSON{}, err
		}
		ctx, cancel := context.WithTimeout(r.Context(), patience)
		defer cancel()
		select {
		case <-f.injection.Reached():
		case <-ctx.Done():
		}
	}
	return f.describe(), nil
}

func (a faultAPI) remove(r *http.Request) error {
	f, err := a.faults.find(r.PathValue("id"))
	if err == nil {
		f.withdraw()
		a.faults.remove(f.id)
	}
	return err
}

func (a faultAPI) release(r *http.Request) error {
	f, err := a.faults.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	if effects[f.spec.Effect] != hold {
		return refuse(http.StatusConflict, "fault %d is no hold", f.id)
	}
	f.injection.Release()
	return nil
}
