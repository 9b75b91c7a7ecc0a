package fuzz_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/fuzz"
	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

func ExampleCompare() {
	cluster := zkmem.New(zkmem.NoTTLNodes())
	defer cluster.Close()
	connect := func(context.Context) (zkclient.Client, error) { return cluster.Connect(), nil }
	differences, err := fuzz.Compare(context.Background(), connect, "/")
	fmt.Println(differences, differences[0].Setting, err)
	// Output:
	// [TTL nodes (off unless zookeeper.extendedTypesEnabled): a createTTL /probe flags=5 ttl=3600000
	//   zkmem:   ok created /probe
	//   cluster: Unimplemented] true <nil>
}

func requireEmptyRoot(t *testing.T, env *zktest.Env) {
	t.Helper()
	c := env.Client()
	_, syncErr := c.Sync("/")
	if left, _, err := c.Children(env.Root()); len(left) > 0 || err != nil || syncErr != nil {
		t.Fatalf("left under the root: %q, %v, %v", left, err, syncErr)
	}
}

func TestCompareFindsNothingOnABusyRealEnsemble(t *testing.T) {
	env := zktest.New(t, zktest.Servers(realzk.Start(t, realzk.Members(3)).Addrs()...), zktest.Digest("owner:password"))
	stranger := env.Client()
	differences, err := fuzz.Compare(t.Context(), func(ctx context.Context) (zkclient.Client, error) {
		if _, err := stranger.Set(env.Root(), nil, -1); err != nil {
			return nil, err
		}
		return env.Connect(ctx)
	}, env.Root())
	if len(differences) > 0 || err != nil {
		t.Errorf("%v, %v", differences, err)
	}
	requireEmptyRoot(t, env)
}

// meddler calls its hook with the result of each Set.
type meddler struct {
	zkclient.Client
	hook func(*zk.Stat)
}

func (m meddler) WithContext(context.Context) zkclient.Conn { return m }

func (m meddler) Set(path string, data []byte, version int32) (*zk.Stat, error) {
	stat, err := m.Client.Set(path, data, version)
	if err == nil {
		m.hook(stat)
	}
	return stat, err
}

func compareWithMeddler(ctx context.Context, env *zktest.Env, hook func(*zk.Stat)) ([]fuzz.Difference, error) {
	return fuzz.Compare(ctx, func(ctx context.Context) (zkclient.Client, error) {
		c, err := env.Connect(ctx)
		return meddler{c, hook}, err
	}, env.Root())
}

func TestCompareFindsAWrongStat(t *testing.T) {
	for name, spoil := range map[string]func(*zk.Stat){
		"version": func(s *zk.Stat) { s.Version++ },
		"mzxid":   func(s *zk.Stat) { s.Mzxid = s.Czxid },
		"mtime":   func(s *zk.Stat) { s.Mtime /= 1000 },
	} {
		env := zktest.New(t, zktest.InMemory())
		differences, err := compareWithMeddler(t.Context(), env, spoil)
		if err != nil || !strings.Contains(fmt.Sprint(differences), `stat: a set /p "v0"`) {
			t.Errorf("with a wrong %s: %v, %v", name, differences, err)
		}
		requireEmptyRoot(t, env)
	}
}

func TestCompareCleansUpWhenCancelled(t *testing.T) {
	for sets := int32(1); sets < 30; sets += 4 {
		env := zktest.New(t, zktest.InMemory())
		ctx, cancel := context.WithCancel(t.Context())
		var seen atomic.Int32
		_, err := compareWithMeddler(ctx, env, func(*zk.Stat) {
			if seen.Add(1) == sets {
				cancel()
			}
		})
		cancel()
		if !errors.Is(err, context.Canceled) {
			t.Errorf("cancelled at write %d: %v", sets, err)
		}
		requireEmptyRoot(t, env)
	}
}

// hiccup refuses its first Set and its first Delete, as a leader does that has
// yet to apply a setACL.
type hiccup struct {
	zkclient.Client
	sets, deletes *atomic.Int32
}

func (h hiccup) WithContext(context.Context) zkclient.Conn { return h }

func (h hiccup) Set(path string, data []byte, version int32) (*zk.Stat, error) {
	if h.sets.Add(1) == 1 {
		return nil, zk.ErrNoAuth
	}
	return h.Client.Set(path, data, version)
}

func (h hiccup) Delete(path string, version int32) error {
	if h.deletes.Add(1) == 1 {
		return zk.ErrNoAuth
	}
	return h.Client.Delete(path, version)
}

func TestCompareRidesOutAStaleACL(t *testing.T) {
	env := zktest.New(t, zktest.InMemory())
	var sets, deletes atomic.Int32
	differences, err := fuzz.Compare(t.Context(), func(ctx context.Context) (zkclient.Client, error) {
		c, err := env.Connect(ctx)
		return hiccup{c, &sets, &deletes}, err
	}, env.Root())
	if len(differences) > 0 || err != nil {
		t.Errorf("%v, %v", differences, err)
	}
	requireEmptyRoot(t, env)
}
