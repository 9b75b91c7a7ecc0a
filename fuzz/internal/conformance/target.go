// Package conformance plays the cases of package script through any
// zkclient.Client, so that the fake, zkmem's wire protocol and a real server
// can be compared call by call.
package conformance

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/subtree"
	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	stepTimeout = 30 * time.Second // for a step, or a clean-up
	maxRefusals = 100              // in one clean-up
)

// The cleaner, which removes what a case leaves, is in every ACL that could lock a clean-up out. Its credential is
// fixed and documented, so that a person can clean up after a killed run.
const (
	cleanerName     = "zksim"
	cleanerPassword = "conform"
)

// Connect returns a client with a session of its own.
type Connect func(context.Context) (zkclient.Client, error)

// Faults is what the verbs "disconnect" and "expire" need.
type Faults interface {
	Disconnect(session int64) bool
	Expire(session int64) bool
}

// Target is a node of its own on some cluster, under which cases are played.
type Target struct {
	connect Connect
	faults  Faults
	cleaner zkclient.Client
	root    string
}

// Open prepares a target under parent. faults may be nil.
func Open(ctx context.Context, connect Connect, faults Faults, parent string) (*Target, error) {
	cleaner, err := connect(ctx)
	if err != nil {
		return nil, err
	}
	t := &Target{connect, faults, cleaner, strings.TrimSuffix(parent, "/") + "/compare-" + rand.Text()[:8]}
	if err := cleaner.WithContext(ctx).AddAuth("digest", []byte(cleanerName+":"+cleanerPassword)); err != nil {
		cleaner.Close()
		return nil, fmt.Errorf("add a credential: %w", err)
	}
	return t, nil
}

// Close ends the target's own session.
func (t *Target) Close() { t.cleaner.Close() }

// Run gives use a player on an empty root. Afterwards it ends the sessions and
// removes the root, even if ctx has ended or use panics.
func (t *Target) Run(ctx context.Context, use func(script.Player) error) (err error) {
	p := &player{Target: t, view: script.NewView(t.root+"/case", nil)}
	defer func() {
		var closing sync.WaitGroup
		for _, a := range p.actors {
			closing.Go(a.Close)
		}
		closing.Wait()
		err = errors.Join(err, t.clean(context.WithoutCancel(ctx)))
	}()
	for _, path := range []string{t.root, t.root + "/case"} {
		if _, err := t.cleaner.WithContext(ctx).Create(path, nil, 0, zk.WorldACL(zk.PermAll)); err != nil {
			return fmt.Errorf("create %s: %w", path, err)
		}
	}
	return use(func(step script.Step) ([]string, error) {
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		return p.play(ctx, step)
	})
}

func (t *Target) clean(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	c := t.cleaner.WithContext(ctx)
	for refusals := 0; ; {
		_, err := c.Sync("/")
		if err == nil {
			err = removeAll(c, t.root)
		}
		if err == nil {
			return nil
		}
		// A write that was given up may land late, and a leader may still go by the
		// ACL that was just replaced. Each pass gets further.
		transient := errors.Is(err, zk.ErrNotEmpty) || errors.Is(err, zk.ErrNoAuth)
		if transient {
			refusals++
		}
		if ctx.Err() != nil || refusals > maxRefusals || !transient && !zkclient.LinkFailed(err) {
			return fmt.Errorf("remove %s: %w", t.root, err)
		}
	}
}

func removeAll(c zkclient.Conn, root string) error {
	return subtree.Deleter{
		DeleteNode: func(path string) error { return c.Delete(path, -1) },
		Children: func(path string) ([]string, error) {
			if _, err := c.SetACL(path, zk.WorldACL(zk.PermAll), -1); err != nil {
				return nil, err
			}
			children, _, err := c.Children(path)
			return children, err
		},
		Retries: 1,
	}.Delete(root)
}

// withCleaner is acl with the cleaner added, unless anyone may change it anyway.
func withCleaner(acl []zk.ACL) []zk.ACL {
	if len(acl) == 0 || slices.ContainsFunc(acl, func(entry zk.ACL) bool { return entry.Scheme == "world" && entry.Perms&zk.PermAdmin != 0 }) {
		return acl
	}
	return slices.Concat(acl, zk.DigestACL(zk.PermAdmin, cleanerName, cleanerPassword))
}

// caseEntries hides the cleaner, and whoever the cluster's owner connects as.
func caseEntries(acl []zk.ACL) []zk.ACL {
	return slices.DeleteFunc(acl, func(entry zk.ACL) bool {
		name, _, _ := strings.Cut(entry.ID, ":")
		return entry.Scheme != "world" && entry.Scheme != "ip" && name != "alice" && name != "bob"
	})
}
