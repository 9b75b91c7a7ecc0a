package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/memo"
	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Option configures a recipe.
type Option func(*recipe)

// WithACL sets the ACL of every node that a recipe makes, missing parents
// included: make shared parents first, with [CreatePath] and an ACL of their own.
// All who share a path need every permission but zk.PermAdmin.
//
// Without it, a node is open to all where the world may create, and elsewhere
// gets its parent's ACL. To read that whole, the client needs zk.PermAdmin.
func WithACL(acl []zk.ACL) Option {
	acl = append([]zk.ACL{}, acl...) // Not nil, so that an empty one is refused.
	return func(r *recipe) { r.acl.fixed = acl }
}

// WithData sets the data in a contender's node, which others read with Contenders
// or "zksim locks". It applies to the locks, the semaphore, the double barrier and a
// queue's claims. The default names the process, as in "host=web-1 pid=4242".
func WithData(data []byte) Option {
	data = append([]byte{}, data...) // Not nil, which stands for the default.
	return func(r *recipe) { r.data = data }
}

var pid = strconv.Itoa(os.Getpid())

// contenderData is what to put in a contender's node. The host's name is not kept,
// since each simulated process has its own.
func (r *recipe) contenderData() []byte {
	if r.data != nil {
		return r.data
	}
	host, _ := os.Hostname() // The name is only for people to read.
	return []byte("host=" + host + " pid=" + pid)
}

// recipe is what every recipe is made from.
type recipe struct {
	client     zkclient.Client
	path       string
	acl        aclSource
	data       []byte
	logger     *slog.Logger // nil for silence
	isElection bool
	invalid    error // what is wrong with the arguments
}

func newRecipe(c zkclient.Client, path string, opts []Option) recipe {
	r := recipe{client: c, path: path, logger: memo.Of(c).Logger}
	r.acl.cache = new(atomic.Pointer[cachedACL])
	for _, opt := range opts {
		opt(&r)
	}
	r.invalid = cmp.Or(checkOwnPath(path), checkData(r.data))
	if r.acl.fixed != nil {
		r.invalid = cmp.Or(r.invalid, checkACL(r.acl.fixed))
	}
	return r
}

// memo is what all the recipes on r's client share.
func (r *recipe) memo() *memo.Memo { return memo.Of(r.client) }

// requirePositive makes r invalid unless count is positive.
func (r recipe) requirePositive(what string, count int) recipe {
	if count < 1 {
		r.invalid = fmt.Errorf("the %s must be at least 1, not %d", what, count)
	}
	return r
}

func (r *recipe) child(name string) string { return r.path + "/" + name }

// wrap says which call on which path failed, if one did, and logs that.
func (r *recipe) wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	r.logFailure(call, err)
	return fmt.Errorf("recipes: %s %.200q: %w", call, r.path, err)
}

func (r *recipe) log(level slog.Level, message string, attrs ...slog.Attr) {
	if r.logger != nil {
		r.logger.LogAttrs(context.Background(), level, message, append([]slog.Attr{slog.String("path", r.path)}, attrs...)...)
	}
}

// logFailure reports a call that failed. Finding a lock taken, or being cancelled, is routine.
func (r *recipe) logFailure(call string, err error) {
	level := slog.LevelWarn
	if errors.Is(err, ErrLocked) || errors.Is(err, ErrReleased) || errors.Is(err, context.Canceled) {
		level = slog.LevelDebug
	}
	r.log(level, "gave up", slog.String("call", call), errorAttr(err))
}

// makeIfMissing spares the write of a makePath where the node is likely to exist.
func (r *recipe) makeIfMissing(l link, node string) error {
	if found, err := isThere(l, node); found || err != nil {
		return err
	}
	return r.makePath(l, node, zk.FlagPersistent)
}

// retry runs attempt once there is a session, and again whenever the link fails it.
func (r *recipe) retry(ctx context.Context, attempt func(link) error) error {
	if r.invalid != nil {
		return r.invalid
	}
	conn := r.newConn(ctx, ctx)
	var backoff reconnect.Backoff
	for interruptions := 0; ; {
		status, err := zkclient.AwaitSession(ctx, r.client)
		if err != nil {
			return err
		}
		l := link{conn, ctx, status.SessionID, status.Changed, status.Anonymous, &r.memo().Watches}
		switch err := attempt(l); {
		case err == nil:
			return nil
		case errors.Is(err, errAgain):
		case proto.TroubleOf(err) == proto.Disconnected:
			r.log(slog.LevelInfo, "retrying", errorAttr(err))
			l.awaitNextStatus() // The status may trail the error.
		case proto.TroubleOf(err) == proto.Interrupted:
			r.log(slog.LevelInfo, "retrying", errorAttr(err))
			interruptions++
			if interruptions > 1 {
				reconnect.Pause(ctx, l.changed, backoff.Next(status.Timeout/10, r.client.UniqueID()))
			}
		default:
			return err
		}
	}
}

// read is retry for reads that must see every write made before the call.
func (r *recipe) read(ctx context.Context, attempt func(link) error) error {
	return r.retry(ctx, func(l link) error {
		if err := l.catchUp(); err != nil {
			return err
		}
		return attempt(l)
	})
}
