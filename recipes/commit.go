package recipes

import (
	"context"
	"errors"
	"fmt"
	"path"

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

// commit applies a multi at most once. It makes an ephemeral receipt under dir in
// the same multi, so after a lost reply the outcome is known for as long as the
// session lives. The results are then lost too, and nil.
func (r *recipe) commit(ctx context.Context, dir string, acl []zk.ACL, ops ...any) (results []zk.MultiResponse, err error) {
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
				return errSessionLostToo
			}
		}
		receipt, session = path.Join(dir, receiptPrefix+r.client.UniqueID()), l.session
		results, err = l.Multi(append(ops, createOp(receipt, nil, zk.FlagEphemeral, acl))...)
		unsure = l.inDoubt(err)
		return err
	})
	if err == nil || unsure {
		_ = r.finish(ctx, func(l link) error { return l.remove(receipt) }) // It has no bearing on the outcome.
	}
	if err != nil && unsure {
		return nil, unknown(err)
	}
	return results, err
}

var errSessionLostToo = errors.New("the reply was lost, and then the session")

func unknown(cause error) error { return fmt.Errorf("%w: %w", ErrOutcomeUnknown, cause) }
