package recipes

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"
)

// Multi is a fenced write: it applies all of ops, which are as for zk.Conn's
// Multi, or none, and only while the hold's node exists. The server checks
// that, so it is safe even if the process was paused or its session expired.
//
// It returns [ErrLost] or [ErrReleased] if the hold has ended, and nothing was
// applied. It returns [ErrOutcomeUnknown] if the reply was lost: read to find
// out, or give ops a version that makes a second attempt fail.
func (h *Hold) Multi(ctx context.Context, ops ...any) ([]zk.MultiResponse, error) {
	results, err := h.multi(ctx, ops)
	return results, h.wrap("write under", err)
}

func (h *Hold) multi(ctx context.Context, ops []any) (results []zk.MultiResponse, err error) {
	var fenced []any
	for _, node := range h.nodes {
		fenced = append(fenced, existsOp(node))
	}
	fenced = append(fenced, ops...)
	if err := checkMulti(fenced, h.client.Status().Chroot); err != nil {
		return nil, err
	}

	if h.ctx.Err() != nil {
		return nil, h.endError()
	}
	var doubt error
	// The wait for a session ends with the hold; a write under way is waited for.
	waiting, stop := context.WithCancel(h.ctx)
	defer stop()
	defer context.AfterFunc(ctx, stop)()
	err = h.retry(waiting, func(l link) (err error) {
		if h.ctx.Err() != nil || ctx.Err() != nil {
			return context.Canceled
		}
		l.conn, l.ctx = h.newConn(ctx, waiting), ctx
		results, err = l.Multi(fenced...)
		if l.inDoubt(err) {
			doubt = err
			return nil
		}
		return err
	})
	checks := results[:min(len(h.nodes), len(results))]
	if slices.ContainsFunc(checks, func(r zk.MultiResponse) bool { return errors.Is(r.Error, zk.ErrNoNode) }) {
		h.end(ErrNodeDeleted)
		err = ErrLost
	}
	switch {
	case doubt != nil:
		return nil, outcomeUnknown(doubt)
	case errors.Is(err, ErrLost), errors.Is(err, context.Canceled) && h.ctx.Err() != nil:
		return nil, h.endError()
	case errors.Is(err, context.Canceled):
		return nil, ctx.Err()
	}
	return results[len(checks):], err
}

// SetData changes what others see of the holder, in Contenders or as the leader
// of an [Election]. Its errors are those of Multi, but a lost reply is ridden out.
func (h *Hold) SetData(ctx context.Context, data []byte) error {
	err := checkData(data)
	for again := err == nil; again; {
		_, err = h.multi(ctx, []any{&zk.SetDataRequest{Path: h.nodes[0], Data: data, Version: -1}})
		again = errors.Is(err, ErrOutcomeUnknown) && ctx.Err() == nil
	}
	return h.wrap("set the holder's data for", err)
}

func (h *Hold) endError() error {
	if h.wasLost() {
		return lost(context.Cause(h.ctx))
	}
	return ErrReleased
}

// checkMulti refuses a multi that would get no answer that can be read, or that a cluster could not log.
func checkMulti(ops []any, chroot string) error {
	const framing = 32 // more than a request or an operation adds to its fields
	size := framing
	for _, op := range ops {
		size += framing + len(chroot)
		switch op := op.(type) {
		case *zk.CreateRequest:
			if op.Flags > zk.FlagEphemeralSequential {
				return fmt.Errorf("%w: go-zookeeper cannot make a container or TTL node in a multi", zk.ErrInvalidFlags)
			}
			size += len(op.Path) + len(op.Data) + storedACLSize(op.Acl)
		case *zk.SetDataRequest:
			size += len(op.Path) + len(op.Data)
		case *zk.DeleteRequest:
			size += len(op.Path)
		case *zk.CheckVersionRequest:
			size += len(op.Path)
		default:
			return fmt.Errorf("a multi cannot hold a %T", op)
		}
	}
	return checkSize("a multi", size, maxRequestSize)
}
