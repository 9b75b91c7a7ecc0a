package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
)

const defaultTimeout = "10s"

func (a treeAPI) wait(r *http.Request) (met struct{}, err error) {
	query := r.URL.Query()
	state := cmp.Or(query.Get("for"), "node")
	path, badPath := pathParameter(r, "")
	count, badCount := countParameter(r, "count", 0)
	timeout, badTimeout := parseDuration("timeout", cmp.Or(query.Get("timeout"), defaultTimeout))
	waitFor, badState := choose("state to wait for", map[string]func(context.Context, string) error{
		"node": a.srv.WaitForNode, "no-node": a.srv.WaitForNoNode, "watch": a.srv.WaitForWatch,
		"children": func(ctx context.Context, path string) error { return a.srv.WaitForChildren(ctx, path, count) },
	}, state)
	if err := cmp.Or(badPath, badCount, badTimeout, badState); err != nil {
		return met, err
	}
	if query.Has("count") != (state == "children") {
		return met, errors.New(`the parameter "count" and for=children go together`)
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	if err := waitFor(ctx, path); err != nil {
		return met, refusal{http.StatusRequestTimeout, fmt.Errorf("after %v: %w", timeout, err)}
	}
	return met, nil
}
