package recipes_test

import (
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

func TestCreatePathAndDeleteTree(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c := env.Client()
		set(t, c, env.Path("a"), "kept")
		for _, name := range []string{"a/b/c", "a/b/c", "a/d", "a"} {
			wantErr(t, recipes.CreatePath(t.Context(), c, env.Path(name)), nil)
		}
		wantEqual(t, "data", tally(t, c, env.Path("a")), len("kept"))

		got(c.SetACL(env.Path("a", "b"), zk.WorldACL(zk.PermAll&^zk.PermCreate), -1)).must(t)
		wantErr(t, recipes.CreatePath(t.Context(), c, env.Path("a", "b", "c")), nil)
		wantErr(t, recipes.CreatePath(t.Context(), c, env.Path("a", "b", "e")), zk.ErrNoAuth)
		for range 2 {
			wantErr(t, recipes.DeleteTree(t.Context(), c, env.Path("a")), nil)
		}
		names, _, err := c.Children(env.Root())
		wantEqual(t, "nodes left", len(got(names, err).must(t)), 0)
	})
}

func TestLockParentsAreReaped(t *testing.T) {
	t.Parallel()
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		c := env.Client()
		unlock(t, got(kind.make(c, env.Path("locks", "1")).Lock(t.Context())).must(t))
		awaitChildren(t, c, env.Root(), 0)
	})
}

func TestLockMakesItsParentsAgainIfTheyAreReaped(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		first := zkmem.Fault{Op: zkmem.OpCreate, Path: "/a/lock/"}
		srv.Hold(first).Release()
		gate := srv.Hold(first)
		waiter := waiting(t.Context(), t, kind.make(c, "/a/lock").Lock)
		wantErr(t, recipes.DeleteTree(t.Context(), srv.Connect(), "/a"), nil)
		gate.Release()
		wantInOrder(t, waiter)
	})
}

func TestCreatePathMeetsNodesThatItMayNotRead(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c := env.Client()
		wantErr(t, recipes.CreatePath(t.Context(), c, env.Path("a", "b")), nil)
		setACLs := func(perms int32) {
			got(c.SetACL(env.Path("a", "b"), zk.WorldACL(perms), -1)).must(t)
			got(c.SetACL(env.Path("a"), zk.WorldACL(perms), -1)).must(t)
		}
		setACLs(zk.PermAdmin)
		defer setACLs(zk.PermAll)
		wantErr(t, recipes.CreatePath(t.Context(), c, env.Path("a")), nil)
		wantErr(t, recipes.CreatePath(t.Context(), c, env.Path("a", "b")), nil)
		wantErr(t, recipes.CreatePath(t.Context(), c, env.Path("a", "c")), zk.ErrNoAuth)
	})
}

func TestDeleteTreeGivesUpOnANodeThatKeepsFilling(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/busy"), nil)
		for range 11 {
			srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Effect: zkmem.ReturnError, Err: zk.ErrNotEmpty})
		}
		wantErr(t, recipes.DeleteTree(t.Context(), c, "/busy"), zk.ErrNotEmpty)
	})
}
