package recipes_test

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

var onlyAnn = zk.DigestACL(zk.PermAll, "ann", "secret")

func as(t *testing.T, c zkclient.Client, user string) zkclient.Client {
	wantErr(t, c.AddAuth("digest", []byte(user+":secret")), nil)
	return c
}

// useRecipe makes a recipe's nodes at path, and leaves them standing.
type useRecipe func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error

func everyRecipe() map[string]useRecipe {
	all := map[string]useRecipe{
		"CreatePath": func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error {
			return recipes.CreatePath(ctx, c, path+"/leaf", opts...)
		},
		"Counter": func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error {
			return got(recipes.NewCounter(c, path, opts...).Add(ctx, 1)).err
		},
		"Group": func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error {
			return got(recipes.NewGroup(c, path, opts...).Join(ctx, "a", nil)).err
		},
		"DoubleBarrier": func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error {
			return got(recipes.NewDoubleBarrier(c, path, 1, opts...).Enter(ctx)).err
		},
		"Queue": func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error {
			if err := recipes.NewQueue(c, path, opts...).Put(ctx, nil); err != nil {
				return err
			}
			return got(recipes.NewQueue(c, path, opts...).Take(ctx)).err
		},
	}
	for _, kind := range lockKinds {
		all[kind.name] = func(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) error {
			return got(kind.make(c, path, opts...).Lock(ctx)).err
		}
	}
	return all
}

func wantACLBelow(t *testing.T, c zkclient.Client, root string, want []zk.ACL) {
	t.Helper()
	names, _, err := c.Children(root)
	wantErr(t, err, nil)
	for _, name := range names {
		acl, _, err := c.GetACL(root + "/" + name)
		wantErr(t, err, nil)
		wantEqual(t, "the ACL of "+root+"/"+name, fmt.Sprint(acl), fmt.Sprint(want))
		wantACLBelow(t, c, root+"/"+name, want)
	}
}

func TestNodesUnderAProtectedParentInheritItsACL(t *testing.T) {
	readable := slices.Concat(onlyAnn, zk.WorldACL(zk.PermRead))
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		ann, app := env.Client(), env.Path("app")
		got(ann.Create(app, nil, 0, readable)).must(t)
		for name, use := range everyRecipe() {
			wantErr(t, use(t.Context(), ann, app+"/missing/"+name), nil)
			got(ann.Create(app+"/"+name, nil, 0, readable)).must(t)
			wantErr(t, use(t.Context(), ann, app+"/"+name), nil)
		}
		wantACLBelow(t, ann, app, readable)
	}, zktest.Digest("ann:secret"))
}

func TestAClientWithNoCredentialsPassesOnAnIPEntry(t *testing.T) {
	local := []zk.ACL{{Perms: zk.PermAll, Scheme: "ip", ID: "127.0.0.0/8"}}
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		got(c.Create("/app", nil, 0, local)).must(t)
		for name, use := range everyRecipe() {
			got(c.Create("/app/"+name, nil, 0, local)).must(t)
			wantErr(t, use(t.Context(), c, "/app/"+name), nil)
		}
		wantACLBelow(t, c, "/app", local)
	})
}

func TestNodesStayOpenWhereTheWorldMayCreate(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		ann := as(t, srv.Connect(), "ann")
		got(ann.Create("/app", nil, 0, slices.Concat(onlyAnn, zk.WorldACL(zk.PermCreate|zk.PermRead)))).must(t)
		for name, use := range everyRecipe() {
			wantErr(t, use(t.Context(), ann, "/app/"+name), nil)
		}
		wantACLBelow(t, ann, "/app", anyone)
	})
}

func TestAStrangerCannotTakeFromAProtectedQueue(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		ann := as(t, srv.Connect(), "ann")
		got(ann.Create("/app", nil, 0, onlyAnn)).must(t)
		put(t, recipes.NewQueue(ann, "/app/q"), "x")
		wantErr(t, got(recipes.NewQueue(srv.Connect(), "/app/q").Take(t.Context())).err, zk.ErrNoAuth)
	})
}

func TestAMaskedACLIsNotCopied(t *testing.T) {
	masked := zk.DigestACL(zk.PermAll&^zk.PermAdmin, "ann", "secret")
	for name, use := range everyRecipe() {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			ann := as(t, srv.Connect(), "ann")
			got(ann.Create("/app", nil, 0, masked)).must(t)
			for _, path := range []string{"/app/missing", "/app"} {
				if err := use(t.Context(), ann, path); err == nil || !strings.Contains(err.Error(), "WithACL") {
					t.Errorf("%s at %s: %v", name, path, err)
				}
				wantEqual(t, "tree", srv.Tree(), "/app\n")
			}
			wantErr(t, use(t.Context(), ann, "/app/missing", recipes.WithACL(masked)), nil)
		})
	}
}

func TestAClientWithCredentialsReadsAnUnknownACLBeforeItCreates(t *testing.T) {
	for name, use := range everyRecipe() {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			ann := as(t, srv.Connect(), "ann")
			got(ann.Create("/app", nil, 0, onlyAnn)).must(t)
			wantErr(t, use(t.Context(), ann, "/app"), nil)
			if slices.ContainsFunc(srv.Calls(), func(call zkmem.Call) bool { return call.Op == zkmem.OpSetACL }) {
				t.Errorf("%s had to correct an ACL", name)
			}
			wantACLBelow(t, ann, "/app", onlyAnn)
		})
	}
}

func TestALockFollowsAChangeOfItsACLWithoutTheAdminPermission(t *testing.T) {
	local := []zk.ACL{{Perms: zk.PermAll &^ zk.PermAdmin, Scheme: "ip", ID: "127.0.0.1"}}
	wider := append([]zk.ACL{{Perms: zk.PermAll, Scheme: "ip", ID: "192.0.2.1"}}, local...)
	for _, kind := range lockKinds {
		t.Run(kind.name, func(t *testing.T) {
			everywhere(t, func(t *testing.T, env *zktest.Env) {
				ann, node := env.Client(), env.Path("lock")
				l := kind.make(ann, node)
				for _, acl := range [][]zk.ACL{local, wider} {
					got(ann.Create(node, nil, 0, acl)).must(t)
					hold := got(l.Lock(t.Context())).must(t)
					wantACLBelow(t, ann, node, acl)
					unlock(t, hold)
					wantErr(t, ann.Delete(node, -1), nil)
				}
			}, zktest.Digest("ann:secret"))
		})
	}
}

func TestOnlyAClientsFirstLockOnAPathPaysARoundTripForItsACL(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
			return distant(srv.Dial(network, address, timeout))
		}
		ann := got(zkclient.Connect(t.Context(), srv.Servers(), 10*time.Second,
			zkclient.WithDialer(dial), zkclient.WithAuth("digest", []byte("ann:secret")))).must(t)
		defer ann.Close()
		got(ann.Create("/lock", nil, 0, onlyAnn)).must(t)
		took := func(opts ...recipes.Option) time.Duration {
			start := time.Now()
			unlock(t, got(kind.make(ann, "/lock", opts...).Lock(t.Context())).must(t))
			return time.Since(start)
		}
		took()
		took() // From now on it predicts its node's name, with either ACL.
		wantEqual(t, "the time with an inherited ACL", took(), took(recipes.WithACL(onlyAnn)))
	})
}

// lockOwnArea is shown in the docs.
func lockOwnArea(ctx context.Context, client zkclient.Client, team, own []zk.ACL) (*recipes.Hold, error) {
	// Without this, /prod would be made with own, and shut the other services out.
	if err := recipes.CreatePath(ctx, client, "/prod", recipes.WithACL(team)); err != nil {
		return nil, err
	}
	return recipes.NewMutex(client, "/prod/a/lock", recipes.WithACL(own)).Lock(ctx)
}

func TestASharedParentNeedsAnACLOfItsOwn(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		ann, bob := as(t, srv.Connect(), "ann"), as(t, srv.Connect(), "bob")
		onlyBob := zk.DigestACL(zk.PermAll, "bob", "secret")
		bobsLock := recipes.NewMutex(bob, "/prod/b/lock", recipes.WithACL(onlyBob))
		hold := got(recipes.NewMutex(ann, "/prod/a/lock", recipes.WithACL(onlyAnn)).Lock(t.Context())).must(t)
		wantErr(t, got(bobsLock.Lock(t.Context())).err, zk.ErrNoAuth)
		unlock(t, hold)
		wantErr(t, recipes.DeleteTree(t.Context(), ann, "/prod"), nil)

		got(lockOwnArea(t.Context(), ann, slices.Concat(onlyAnn, onlyBob), onlyAnn)).must(t)
		got(bobsLock.Lock(t.Context())).must(t)
	})
}

func TestAParentThatIsProtectedLaterIsNoticed(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		ann := as(t, srv.Connect(), "ann")
		counter, queue, lock := recipes.NewCounter(ann, "/app/n"), recipes.NewQueue(ann, "/app/q"), recipes.NewMutex(ann, "/app/l")
		for _, acl := range [][]zk.ACL{anyone, onlyAnn} {
			wantErr(t, recipes.DeleteTree(t.Context(), ann, "/app"), nil)
			for _, dir := range []string{"/app/q/items", "/app/l"} {
				wantErr(t, recipes.CreatePath(t.Context(), ann, dir, recipes.WithACL(acl)), nil)
			}
			got(counter.Add(t.Context(), 1)).must(t)
			put(t, queue, "x")
			got(lock.Lock(t.Context())).must(t)
			wantACLBelow(t, ann, "/app", acl)
		}
	})
}
