package subtree_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/subtree"
)

func TestCallsMade(t *testing.T) {
	const full = "delete /n, list /n, delete /n/b, delete /n/a"
	type failures map[string][]error // of each call, in turn; after those it succeeds
	notEmpty := []error{zk.ErrNotEmpty}
	for name, test := range map[string]struct {
		deleter subtree.Deleter
		fail    failures
		calls   string
		err     error
	}{
		"a leaf is not listed":    {calls: "delete /n"},
		"a missing node":          {fail: failures{"delete /n": {zk.ErrNoNode}}, calls: "delete /n"},
		"children go as listed":   {fail: failures{"delete /n": notEmpty}, calls: full + ", delete /n"},
		"gone before its listing": {fail: failures{"delete /n": notEmpty, "list /n": {zk.ErrNoNode}}, calls: "delete /n, list /n"},
		"a node that fills again": {fail: failures{"delete /n": {zk.ErrNotEmpty, zk.ErrNotEmpty}}, calls: full + ", delete /n", err: zk.ErrNotEmpty},
		"a refusal ends it": {
			fail:  failures{"delete /n": notEmpty, "delete /n/b": {zk.ErrNoAuth}},
			calls: "delete /n, list /n, delete /n/b", err: zk.ErrNoAuth,
		},
		"a refusal is skipped": {
			deleter: subtree.Deleter{SkipNoAuth: true},
			fail:    failures{"delete /n": notEmpty, "delete /n/b": {zk.ErrNoAuth}},
			calls:   full, err: zk.ErrNoAuth,
		},
		"no other error is skipped": {
			deleter: subtree.Deleter{SkipNoAuth: true},
			fail:    failures{"delete /n": notEmpty, "delete /n/b": {zk.ErrClosing}},
			calls:   "delete /n, list /n, delete /n/b", err: zk.ErrClosing,
		},
		"a refusal is retried": {
			deleter: subtree.Deleter{NoAuthPause: time.Nanosecond},
			fail:    failures{"delete /n": {zk.ErrNoAuth, zk.ErrNoAuth}},
			calls:   "delete /n, delete /n", err: zk.ErrNoAuth,
		},
	} {
		var calls []string
		answer := func(call string) error {
			calls = append(calls, call)
			errs := test.fail[call]
			if len(errs) == 0 {
				return nil
			}
			test.fail[call] = errs[1:]
			return errs[0]
		}
		d := test.deleter
		d.Retries = 1
		d.DeleteNode = func(path string) error { return answer("delete " + path) }
		d.Children = func(path string) ([]string, error) { return []string{"b", "a"}, answer("list " + path) }
		err := d.Delete("/n")
		if got := strings.Join(calls, ", "); got != test.calls || !errors.Is(err, test.err) {
			t.Errorf("%s: got %s (%v), want %s (%v)", name, got, err, test.calls, test.err)
		}
	}
}
