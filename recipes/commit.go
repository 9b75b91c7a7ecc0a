package recipes

import (
	"context"
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
)

const receiptPrefix = "receipt-"

func createOp(path string, data []byte, flags int32, acl []zk.ACL) *zk.CreateRequest {
	return &zk.CreateRequest{Path: path, Data: data, Acl: acl, Flags: flags}
}

func deleteOp(path string) *zk.DeleteRequest { return &zk.DeleteRequest{Path: path, Version: -1} }

func existsOp(path string) *zk.CheckVersionRequest {
	return &zk.CheckVersionRequest{Path: path, Version: -1}
}

func receiptOp(path string, acl []zk.ACL) *zk.CreateRequest {
	return createOp(path, nil, zk.FlagEphemeral, acl)
}

// commit applies a multi at most once. plan gives its operations, among them a
// receiptOp, so after a lost reply the outcome is known for as long as the
// session lives. The results are then lost too, and nil.
func (r *recipe) commit(ctx context.Context, plan func(l link, receipt string) ([]any, error)) (results []zk.MultiResponse, err error) {
	var (
		receipt string
		session int64
		unsure  bool
	)
	err = r.retry(ctx, func(l link) (err error) {
		if unsure {
			// Unlike a read, a multi goes through the leader, which refuses an expired session.
			if _, err := l.Multi(existsOp(receipt)); !errors.Is(err, zk.ErrNoNode) {
				return err
			}
			if r.client.SessionID() != session {
				return errReplyAndSessionLost
			}
		}
		receipt = r.child(receiptPrefix + r.client.UniqueID())
		session = l.session
		unsure = false
		ops, err := plan(l, receipt)
		if err != nil {
			return err
		}
		results, err = l.Multi(ops...)
		unsure = l.inDoubt(err)
		return err
	})
	if err == nil || unsure {
		_ = r.cleanUp(ctx, removing(receipt)) // It has no bearing on the outcome.
	}
	if err != nil && unsure {
		return nil, outcomeUnknown(err)
	}
	return results, err
}

var errReplyAndSessionLost = errors.New("the reply was lost, and then the session")

func outcomeUnknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }
