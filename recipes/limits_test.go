package recipes_test

import (
	"context"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// everyCall returns the error of one call on each recipe.
func everyCall(ctx context.Context, c zkclient.Client, path string, opts ...recipes.Option) []error {
	errs := []error{
		recipes.CreatePath(ctx, c, path, opts...),
		recipes.NewQueue(c, path, opts...).Put(ctx, nil),
		got(recipes.NewQueue(c, path, opts...).Take(ctx)).err,
		got(recipes.NewCounter(c, path, opts...).Add(ctx, 1)).err,
		recipes.NewBarrier(c, path, opts...).Wait(ctx),
		got(recipes.NewDoubleBarrier(c, path, 1, opts...).Enter(ctx)).err,
		got(recipes.NewGroup(c, path, opts...).Join(ctx, "a", nil)).err,
		got(recipes.NewMutex(c, path, opts...).Contenders(ctx)).err,
	}
	for _, kind := range lockKinds {
		errs = append(errs, got(kind.make(c, path, opts...).Lock(ctx)).err)
	}
	return errs
}

func TestBadArgumentsAreRefusedWithoutACall(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, ctx := srv.Connect(), t.Context()
		before := len(srv.Calls())
		wantAll := func(want error, errs ...error) {
			t.Helper()
			for _, err := range errs {
				wantErr(t, err, want)
			}
		}
		for _, path := range []string{"", "/", "a", "/a/", "/a//b", "/a/./b", "/a/..", "/a\x00", "/😀", "/\ue000", "/\xff", "/zookeeper"} {
			wantAll(zk.ErrInvalidPath, append(everyCall(ctx, c, path), recipes.DeleteTree(ctx, c, path))...)
		}
		for _, name := range []string{"", "a/b", "😀"} {
			wantAll(zk.ErrInvalidPath, got(recipes.NewGroup(c, "/g").Join(ctx, name, nil)).err)
		}
		wantAll(zk.ErrInvalidACL, everyCall(ctx, c, "/a", recipes.WithACL(nil))...)

		big := make([]byte, recipes.MaxDataSize+1)
		wantAll(recipes.ErrTooLarge, everyCall(ctx, c, "/"+strings.Repeat("a", 4096))...)
		wantAll(recipes.ErrTooLarge, everyCall(ctx, c, "/a", recipes.WithData(big))...)
		wantAll(recipes.ErrTooLarge, everyCall(ctx, c, "/a", recipes.WithACL(zk.DigestACL(zk.PermAll, string(big), "")))...)
		wantAll(recipes.ErrTooLarge,
			recipes.NewQueue(c, "/q").Put(ctx, big),
			got(recipes.NewElection(c, "/e").Campaign(ctx, big)).err,
			got(recipes.NewGroup(c, "/g").Join(ctx, "a", big)).err,
			got(recipes.NewDoubleBarrier(c, "/b", 100_000).Enter(ctx)).err)

		for _, err := range []error{
			got(recipes.NewSemaphore(c, "/s", 0).Acquire(ctx)).err,
			got(recipes.NewDoubleBarrier(c, "/b", -1).Enter(ctx)).err,
			got(recipes.NewThresholdQueue(c, "/q", 0).Take(ctx)).err,
		} {
			if err == nil || !strings.Contains(err.Error(), "must be at least 1") {
				t.Errorf("a bad count gave %v", err)
			}
		}
		cancelled, cancel := context.WithCancel(ctx)
		cancel()
		wantAll(context.Canceled, everyCall(cancelled, c, "/a")...)
		wantEqual(t, "calls", len(srv.Calls()), before)
	})
}

func TestWritesThatWouldGetNoAnswerAreRefused(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c, big := env.Client(), make([]byte, recipes.MaxDataSize)
		hold := got(recipes.NewMutex(c, env.Path("lock")).Lock(t.Context())).must(t)
		set := &zk.SetDataRequest{Path: env.Root(), Data: big, Version: -1}
		wantErr(t, got(hold.Multi(t.Context(), set)).err, nil)
		wantErr(t, got(hold.Multi(t.Context(), set, set)).err, recipes.ErrTooLarge)
		container := &zk.CreateRequest{Path: env.Path("c"), Acl: anyone, Flags: zk.FlagContainer}
		wantErr(t, got(hold.Multi(t.Context(), container)).err, zk.ErrInvalidFlags)
		grow := func(old []byte) ([]byte, error) { return append(old, 0), nil }
		wantErr(t, got(recipes.NewValue(c, env.Root()).Update(t.Context(), grow)).err, recipes.ErrTooLarge)
		unlock(t, hold)
	})
}
