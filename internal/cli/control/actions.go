package control

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

var errNeedsEnsemble = errors.New("that needs an ensemble: give --members")

func chooseAction[T any](r *http.Request, actions map[string]T) (T, error) {
	action, err := choose("action", actions, r.PathValue("action"))
	if err != nil {
		return action, refusal{http.StatusNotFound, err}
	}
	return action, nil
}

// conflict is for an action that the server's state does not allow.
func conflict(err error) error {
	if err != nil {
		return refusal{http.StatusConflict, err}
	}
	return nil
}

func infallible(action func()) func() error {
	return func() error {
		action()
		return nil
	}
}

func (a actionAPI) onServer() map[string]func() error {
	return map[string]func() error{
		"stop": infallible(a.srv.Stop), "restart": a.srv.Restart, "restart-empty": a.srv.RestartEmpty,
		"reset": a.reset, "elect": infallible(a.srv.Elect), "depose": a.depose,
	}
}

func (a actionAPI) reset() error {
	a.faults.clear()
	err := a.srv.Reset()
	a.calls.clear()
	return err
}

func (a actionAPI) depose() error {
	if a.srv.Members() == 1 {
		return errNeedsEnsemble
	}
	if a.inner.Depose() < 0 {
		return errors.New("there is no leader to depose")
	}
	return nil
}

func (a actionAPI) actOnMember(r *http.Request) error {
	m, err := a.findMember(r.PathValue("id"))
	if err != nil {
		return err
	}
	isolate := infallible(m.Isolate)
	if a.srv.Members() == 1 {
		isolate = func() error { return errNeedsEnsemble }
	}
	action, err := chooseAction(r, map[string]func() error{
		"stop": infallible(m.Stop), "restart": m.Restart, "isolate": isolate, "freeze": infallible(m.Freeze),
		"heal": infallible(m.Heal), "lag": infallible(m.Lag), "catch-up": infallible(m.CatchUp),
	})
	if err != nil {
		return err
	}
	return conflict(action())
}

func (a actionAPI) findMember(id string) (zkmem.Member, error) {
	index, err := strconv.Atoi(id)
	if id == "leader" {
		index, err = a.srv.Leader(), nil
		if index < 0 {
			return zkmem.Member{}, refuse(http.StatusConflict, "there is no leader")
		}
	}
	if err != nil || index < 0 || index >= a.srv.Members() {
		return zkmem.Member{}, refuse(http.StatusNotFound, `there is no member %q; give "leader" or 0 to %d`, id, a.srv.Members()-1)
	}
	return a.srv.Member(index), nil
}

func (a actionAPI) actOnSession(r *http.Request) error {
	action, err := chooseAction(r, map[string]func(int64) bool{
		"expire": a.srv.Expire, "disconnect": a.srv.Disconnect, "partition": a.srv.Partition, "heal": a.heal,
		"partition-requests": a.srv.PartitionRequests, "partition-replies": a.srv.PartitionReplies,
	})
	if err != nil {
		return err
	}
	session, err := parseSession(r.PathValue("id"))
	if err != nil {
		return err
	}
	if found := action(session); !found && session != zkmem.AllSessions {
		return noSession(session)
	}
	return nil
}

// heal succeeds also for a live session that has no partition.
func (a actionAPI) heal(session int64) bool { return a.srv.Heal(session) || a.isAlive(session) }

func (a *api) isAlive(session int64) bool {
	return slices.ContainsFunc(a.inner.Inspect().Overview().Sessions, func(s server.Session) bool { return s.ID == session })
}

func noSession(session int64) error {
	return refuse(http.StatusNotFound, "there is no live session %#x", uint64(session))
}

func parseSession(id string) (int64, error) {
	if id == "all" {
		return zkmem.AllSessions, nil
	}
	digits, isHex := strings.CutPrefix(strings.ToLower(id), "0x")
	session, err := strconv.ParseUint(digits, 16, 63)
	if !isHex || err != nil || session == 0 {
		return 0, fmt.Errorf(`%q is no session id; give one in hex with 0x, or "all"`, id)
	}
	return int64(session), nil
}
