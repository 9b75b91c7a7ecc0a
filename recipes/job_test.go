package recipes_test

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

type (
	job    = func(context.Context, *recipes.Hold) error
	doFunc = func(context.Context, job) error
)

func eachDo(t *testing.T, test func(*testing.T, *zkmem.Server, zkclient.Client, doFunc)) {
	for name, of := range map[string]func(zkclient.Client) doFunc{
		"Mutex":      func(c zkclient.Client) doFunc { return recipes.NewMutex(c, "/lock").Do },
		"SimpleLock": func(c zkclient.Client) doFunc { return recipes.NewSimpleLock(c, "/lock").Do },
		"writer":     func(c zkclient.Client) doFunc { return recipes.NewRWMutex(c, "/lock").Do },
		"reader":     func(c zkclient.Client) doFunc { return recipes.NewRWMutex(c, "/lock").RDo },
		"Semaphore":  func(c zkclient.Client) doFunc { return recipes.NewSemaphore(c, "/lock", 2).Do },
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				c := remote(t, srv)
				test(t, srv, c, of(c))
			})
		})
	}
}

func untilTold(ctx context.Context, _ *recipes.Hold) error {
	<-ctx.Done()
	return ctx.Err()
}

func TestDoUnlocksHoweverTheJobEnds(t *testing.T) {
	eachDo(t, func(t *testing.T, srv *zkmem.Server, _ zkclient.Client, do doFunc) {
		wantEqual(t, "error", do(t.Context(), func(context.Context, *recipes.Hold) error { return errJob }), errJob)
		wantErr(t, do(t.Context(), func(ctx context.Context, hold *recipes.Hold) error { return hold.Unlock(ctx) }), nil)
		wantErr(t, do(within(t, time.Minute), untilTold), context.DeadlineExceeded)
		wantNoEphemerals(t, srv)
		defer func() {
			wantEqual(t, "panic", recover(), "oops")
			wantNoEphemerals(t, srv)
		}()
		_ = do(t.Context(), func(context.Context, *recipes.Hold) error { panic("oops") })
	})
}

func TestDoTellsTheJobOfALostHoldAndReturnsInThePartition(t *testing.T) {
	eachDo(t, func(t *testing.T, srv *zkmem.Server, c zkclient.Client, do doFunc) {
		type key struct{}
		began := time.Now()
		err := do(context.WithValue(t.Context(), key{}, "kept"), func(ctx context.Context, _ *recipes.Hold) error {
			wantEqual(t, "value", ctx.Value(key{}), "kept")
			srv.Partition(c.SessionID())
			<-ctx.Done()
			wantErr(t, context.Cause(ctx), zkclient.ErrLeaseLapsed)
			return nil
		})
		wantErr(t, err, recipes.ErrLost)
		wantAtMost(t, "time", time.Since(began), zkmem.DefaultSessionTimeout+time.Second)
		srv.Close()
	})
}

func TestLeadStandsAgainUntilItIsDone(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		e, terms := recipes.NewElection(c, "/e"), 0
		wantEqual(t, "error", e.Lead(t.Context(), nil, func(ctx context.Context, hold *recipes.Hold) error {
			terms++
			if terms == 3 {
				return errJob
			}
			srv.Expire(c.SessionID())
			return untilTold(ctx, hold)
		}), errJob)
		wantErr(t, e.Lead(within(t, time.Minute), nil, untilTold), context.DeadlineExceeded)
		wantNoEphemerals(t, srv)
		time.AfterFunc(time.Minute, c.Close)
		wantErr(t, e.Lead(t.Context(), nil, untilTold), zk.ErrClosing)
	})
}

func TestALeaderChangesItsDataAndKeepsItsPlace(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		e := recipes.NewElection(srv.Connect(), "/lock")
		hold := got(e.Campaign(t.Context(), []byte("starting"))).must(t)
		waiter := mutex.wait(t, srv.Connect())
		next := puller(t, recipes.NewElection(srv.Connect(), "/lock").Observe(t.Context()))
		wantEqual(t, "data", string(next().Data), "starting")
		srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Effect: zkmem.LoseReply})
		wantErr(t, hold.SetData(t.Context(), []byte("ready")), nil)
		wantEqual(t, "data", string(next().Data), "ready")
		wantErr(t, hold.SetData(t.Context(), make([]byte, recipes.MaxDataSize+1)), recipes.ErrTooLarge)
		wantBlocked(t, waiter)
		unlock(t, hold)
		wantErr(t, hold.SetData(t.Context(), nil), recipes.ErrReleased)
		wantInOrder(t, waiter)
	})
}

func TestAContenderNamesItsProcess(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		kind.hold(t, c)
		nodes := ephemerals(t, c, "/lock")
		data, _, _ := c.Get(nodes[len(nodes)-1])
		wantEqual(t, "data", string(data), fmt.Sprintf("host=%s pid=%d", got(os.Hostname()).must(t), os.Getpid()))
	})
}

func TestRecipesLog(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		var text bytes.Buffer
		logger := slog.New(slog.NewTextHandler(&text, nil))
		wantLogged := func(lines ...string) {
			t.Helper()
			synctest.Wait()
			for _, line := range lines {
				if !strings.Contains(text.String(), line) {
					t.Fatalf("no %s in\n%s", line, &text)
				}
			}
		}
		c := srv.Connect()
		m := recipes.NewMutex(c, "/lock", recipes.WithLogger(logger))
		srv.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseRequest})
		got(m.Lock(t.Context())).must(t)
		wantErr(t, got(m.Lock(within(t, time.Second))).err, context.DeadlineExceeded)
		srv.Expire(c.SessionID())
		wantLogged("INFO msg=retrying path=/lock", "INFO msg=acquired path=/lock", `WARN msg="gave up" path=/lock call=lock`, "WARN msg=lost path=/lock")

		logging := got(zkclient.Connect(t.Context(), srv.Servers(), time.Minute, zkclient.WithDialer(srv.Dial), zkclient.WithLogger(logger))).must(t)
		defer logging.Close()
		q := recipes.NewQueue(logging, "/q")
		put(t, q, "bad")
		_ = q.Consume(within(t, time.Second), func(context.Context, *recipes.Item) error { return errJob }, recipes.WithMaxAttempts(2))
		wantLogged(`msg="will retry" path=/q/items/item-0000000000 attempt=1 wait=250ms error="the job has failed"`, `ERROR msg="giving up`)
	})
}

func TestAFencedWriteNamesTheMissingPermission(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		got(c.Create("/ann", nil, 0, onlyAnn)).must(t)
		err := recipes.NewMutex(c, "/lock").Do(t.Context(), func(ctx context.Context, hold *recipes.Hold) error {
			return got(hold.Multi(ctx, &zk.SetDataRequest{Path: "/ann", Version: -1})).err
		})
		wantErr(t, err, zk.ErrNoAuth)
		wantEqual(t, err.Error(), strings.Contains(err.Error(), `the WRITE permission on "/ann"`), true)
	})
}
