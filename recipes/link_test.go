package recipes_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// onALeader answers Sync without catching up, as ZooKeeper's leader may.
type onALeader struct{ zkclient.Client }

func (c onALeader) WithContext(ctx context.Context) zkclient.Conn {
	return idleSync{c.Client.WithContext(ctx)}
}

type idleSync struct{ zkclient.Conn }

func (idleSync) Sync(path string) (string, error) { return path, nil }

func TestALostCreateIsFoundEvenIfSyncDoesNotWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3))
		c := srv.Connect(zkmem.OnMember(0))
		got(c.Create("/lock", nil, 0, anyone)).must(t)
		srv.Member(1).Lag() // The client goes there next.
		srv.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseReply})
		unlock(t, got(recipes.NewMutex(onALeader{c}, "/lock").TryLock(t.Context())).must(t))
		if tree := srv.Tree(); tree != "/lock\n" {
			t.Fatalf("left behind:\n%s", tree)
		}
	})
}

func TestAnUpdateIsNotRefusedOnStaleData(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3))
		writer, behind := srv.Connect(zkmem.OnMember(0)), srv.Connect(zkmem.OnMember(1))
		srv.Member(1).Lag()
		got(writer.Create("/v", []byte("ready"), 0, anyone)).must(t)
		got(recipes.NewValue(onALeader{behind}, "/v").Update(t.Context(), func(old []byte) ([]byte, error) {
			if old == nil {
				return nil, errors.New("not ready")
			}
			return []byte("taken"), nil
		})).must(t)
	})
}

func TestAnUpdateDoesNotBuildOnANodeThatIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3))
		writer, behind := srv.Connect(zkmem.OnMember(0)), srv.Connect(zkmem.OnMember(1))
		got(recipes.NewCounter(writer, "/n").Add(t.Context(), 100)).must(t)
		srv.Member(1).Lag()
		wantErr(t, recipes.DeleteTree(t.Context(), writer, "/n"), nil)
		got(recipes.NewCounter(writer, "/n").Add(t.Context(), 5)).must(t) // It has the same version as the old one.
		wantEqual(t, "sum", got(recipes.NewCounter(onALeader{behind}, "/n").Add(t.Context(), 1)).must(t), 6)
	})
}
