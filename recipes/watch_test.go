package recipes_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

func set(t *testing.T, c zkclient.Client, node, data string) {
	t.Helper()
	got(recipes.NewValue(c, node).Update(t.Context(), func([]byte) ([]byte, error) { return []byte(data), nil })).must(t)
}

func TestWatchedValue(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c, writer, node := env.Client(), env.Client(), env.Path("v")
		next := puller(t, recipes.NewValue(c, node).Watch(t.Context()))
		wantEqual(t, "exists", next().Exists(), false)
		set(t, writer, node, "1")
		wantEqual(t, "data", string(next().Data), "1")
		env.Disconnect(c.SessionID())
		set(t, writer, node, "2")
		wantEqual(t, "data", string(next().Data), "2")
		env.Expire(c.SessionID())
		wantErr(t, writer.Delete(node, -1), nil)
		wantEqual(t, "exists", next().Exists(), false)
	})
}

func TestWatchedTree(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c, writer, root := env.Client(), env.Client(), env.Path("t")
		next, mirror := puller(t, recipes.WatchTree(t.Context(), c, root)), map[string]string{}
		reach := func(want map[string]string) {
			for !maps.Equal(mirror, want) {
				for _, n := range next() {
					mirror[n.Path[len(root):]] = string(n.Data)
					if !n.Exists() {
						delete(mirror, n.Path[len(root):])
					}
				}
			}
		}
		wantEqual(t, "first nodes", len(next()), 0)
		set(t, writer, root+"/a/b", "1")
		set(t, writer, root+"/c", "2")
		reach(map[string]string{"": "", "/a": "", "/a/b": "1", "/c": "2"})

		env.Expire(c.SessionID())
		wantErr(t, recipes.DeleteTree(t.Context(), writer, root+"/a"), nil)
		set(t, writer, root+"/c/d", "3")
		reach(map[string]string{"": "", "/c": "2", "/c/d": "3"})

		wantErr(t, recipes.DeleteTree(t.Context(), writer, root), nil)
		set(t, writer, root+"/c/e", "4")
		reach(map[string]string{"": "", "/c": "", "/c/e": "4"})
		set(t, writer, root+"/c/e", "5")
		reach(map[string]string{"": "", "/c": "", "/c/e": "5"})
	})
}

func TestWatchEndsWithItsError(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		for _, end := range []struct {
			ctx  context.Context
			do   func()
			want error
		}{{ctx, cancel, context.Canceled}, {t.Context(), c.Close, zk.ErrClosing}} {
			var errs []error
			for _, err := range recipes.WatchTree(end.ctx, c, "/") {
				errs = append(errs, err)
				end.do()
			}
			wantEqual(t, "yields", len(errs), 2)
			wantErr(t, errs[1], end.want)
		}
	})
}

func TestElection(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		admin := env.Client()
		campaign := func(name string) <-chan outcome[*recipes.Hold] {
			e := recipes.NewElection(env.Client(), env.Path("e"))
			return start(t.Context(), func(ctx context.Context) (*recipes.Hold, error) { return e.Campaign(ctx, []byte(name)) })
		}
		e := recipes.NewElection(admin, env.Path("e"))
		next := puller(t, e.Observe(t.Context()))
		wantEqual(t, "leader", next(), nil)
		a := (<-campaign("a")).must(t)
		wantEqual(t, "leader", string(next().Data), "a")
		candidate := campaign("b")
		awaitChildren(t, admin, env.Path("e"), 2)
		wantEqual(t, "leader", got(e.Leader(t.Context())).must(t).Fence, a.Fence())
		wantEqual(t, "leader", holders(t, e.Contenders), "a")
		unlock(t, a)
		wantEqual(t, "leader", string(next().Data), "b")
		unlock(t, (<-candidate).must(t))
		wantEqual(t, "leader", next(), nil)
		wantEqual(t, "leader", got(e.Leader(t.Context())).must(t), nil)
	})
}

func TestGroup(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		a := env.Client()
		g := recipes.NewGroup(env.Client(), env.Path("g"))
		next := puller(t, g.Watch(t.Context()))
		wantEqual(t, "members", len(next()), 0)
		const odd = "b-member-0000000001-"
		first := got(recipes.NewGroup(a, env.Path("g")).Join(t.Context(), odd, []byte("1"))).must(t)
		wantEqual(t, "members", fmt.Sprintf("%s", next()), "[{"+odd+" 1}]")
		second := got(g.Join(t.Context(), "a", []byte("2"))).must(t)
		wantEqual(t, "members", fmt.Sprintf("%s", next()), "[{a 2} {"+odd+" 1}]")

		wantErr(t, second.Leave(t.Context()), nil)
		wantErr(t, context.Cause(second.Context()), recipes.ErrReleased)
		wantEqual(t, "members", len(next()), 1)
		old := ephemerals(t, a, env.Root())[0]
		env.Expire(a.SessionID())
		admin := env.Client()
		for n, err := range recipes.NewValue(admin, old).Watch(t.Context()) {
			wantErr(t, err, nil)
			if !n.Exists() {
				break
			}
		}
		awaitChildren(t, admin, env.Path("g"), 1)
		wantEqual(t, "members", len(got(g.Members(t.Context())).must(t)), 1)
		wantErr(t, first.Leave(t.Context()), nil)
		wantEqual(t, "members", len(got(g.Members(t.Context())).must(t)), 0)
	})
}

func TestWatchTreeGoesOnPastANodeThatItMayNotRead(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		writer, root := env.Client(), env.Path("t")
		set(t, writer, root+"/open", "1")
		got(writer.Create(root+"/secret", nil, 0, zk.WorldACL(zk.PermAll&^zk.PermRead))).must(t)
		next := puller(t, recipes.WatchTree(t.Context(), env.Client(), root))
		first := next()
		wantEqual(t, "nodes", len(first), 3)
		wantEqual(t, "path", first[2].Path, root+"/secret")
		wantErr(t, first[2].Err, zk.ErrNoAuth)

		got(writer.Set(root+"/open", []byte("2"), -1)).must(t)
		wantEqual(t, "data", string(next()[0].Data), "2")
		wantErr(t, writer.Delete(root+"/secret", -1), nil)
		wantEqual(t, "change", fmt.Sprint(next()), fmt.Sprint([]recipes.Node{{Path: root + "/secret"}}))
	})
}

func TestListsGoOnPastANodeThatMayNotBeRead(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, ann := srv.Connect(), as(t, srv.Connect(), "ann")
		wantErr(t, recipes.CreatePath(t.Context(), c, "/both"), nil)
		got(recipes.NewGroup(ann, "/both", recipes.WithACL(onlyAnn)).Join(t.Context(), "ann", []byte("secret"))).must(t)
		got(recipes.NewMutex(ann, "/both", recipes.WithACL(onlyAnn)).Lock(t.Context())).must(t)
		wantEqual(t, "members", fmt.Sprintf("%s", puller(t, recipes.NewGroup(c, "/both").Watch(t.Context()))()), "[{ann }]")
		wantErr(t, got(recipes.NewMutex(c, "/both").Contenders(t.Context())).must(t)[0].Err, zk.ErrNoAuth)
		wantErr(t, puller(t, recipes.NewElection(c, "/both").Observe(t.Context()))().Err, zk.ErrNoAuth)
	})
}

func TestAMemberChangesItsDataAndIsListedThroughout(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		member := got(recipes.NewGroup(c, "/g").Join(t.Context(), "a", []byte("0"))).must(t)
		go func() {
			for _, data := range numbers(20) {
				time.Sleep(roundTrip * 3 / 4)
				_ = member.SetData(t.Context(), []byte(data)) // The watcher checks.
			}
		}()
		g := recipes.NewGroup(remote(t, srv), "/g")
		wantEqual(t, "members", len(got(g.Members(t.Context())).must(t)), 1)
		for members, err := range g.Watch(t.Context()) {
			wantErr(t, err, nil)
			wantEqual(t, "members", len(members), 1)
			if string(members[0].Data) == "19" {
				break
			}
		}
		srv.Expire(c.SessionID())
		time.Sleep(time.Minute)
		wantEqual(t, "members", fmt.Sprintf("%s", got(g.Members(t.Context())).must(t)), "[{a 19}]")
		wantErr(t, member.Leave(t.Context()), nil)
		wantErr(t, member.SetData(t.Context(), nil), recipes.ErrReleased)
		wantNoEphemerals(t, srv)
	})
}

func TestAWatcherKeepsUpWithALargeGroupThatKeepsRestarting(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		const size, restarts = 1000, 50
		g := recipes.NewGroup(srv.Connect(), "/g")
		var members []*recipes.Membership
		for _, name := range numbers(size) {
			members = append(members, got(g.Join(t.Context(), name, nil)).must(t))
		}
		next := puller(t, recipes.NewGroup(remote(t, srv), "/g").Watch(t.Context()))
		go func() {
			for i := range restarts {
				_ = members[size-1-i].Leave(t.Context()) // The watcher checks.
				_, _ = g.Join(t.Context(), fmt.Sprint(size-1-i), []byte("again"))
				time.Sleep(100 * time.Millisecond)
			}
		}()
		spent := measure(srv, func() {
			for restarted := 0; restarted < restarts; {
				restarted = len(slices.DeleteFunc(next(), func(m recipes.Member) bool { return len(m.Data) == 0 }))
			}
		})
		wantAtMost(t, "time", spent.elapsed, (restarts-1)*100*time.Millisecond+5*roundTrip)
		wantAtMost(t, "reads", spent.reads, size+5*restarts)
		time.Sleep(time.Second)
	})
}

func TestAWatcherFollowsAServerThatHasLostItsData(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		got(c.Create("/v", []byte("old"), 0, anyone)).must(t)
		for range 5 {
			got(c.Set("/", nil, -1)).must(t)
		}
		next := puller(t, recipes.NewValue(c, "/v").Watch(within(t, time.Hour)))
		old := next()
		time.Sleep(time.Second)
		wantErr(t, srv.RestartEmpty(), nil)
		got(srv.Connect().Create("/v", []byte("new"), 0, anyone)).must(t)
		now := next()
		wantEqual(t, "the zxid is used again", now.Stat.Mzxid, old.Stat.Mzxid)
		wantEqual(t, "data", string(now.Data), "new")
	})
}
