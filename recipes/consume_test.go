package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

var errJob = errors.New("the job has failed")

type handler = func(context.Context, *recipes.Item) error

func consuming(q *recipes.Queue, handle handler, opts ...recipes.ConsumeOption) func(context.Context) (struct{}, error) {
	return valueless(func(ctx context.Context) error { return q.Consume(ctx, handle, opts...) })
}

func wantNoAttempts(t *testing.T, srv *zkmem.Server) {
	t.Helper()
	if strings.Contains(srv.Tree(), "/q/attempts/") {
		t.Fatalf("attempts were left behind:\n%s", srv.Tree())
	}
}

func TestABadItemWaitsLongerEachTimeWhileOthersGoOn(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		q := recipes.NewQueue(srv.Connect(), "/q")
		put(t, q, "bad", "1", "2")
		var deliveries []string
		began := time.Now()
		err := q.Consume(within(t, 12*time.Hour), func(_ context.Context, item *recipes.Item) error {
			deliveries = append(deliveries, fmt.Sprintf("%s#%d@%v", item.Data, item.Attempt, time.Since(began)))
			if len(item.Data) == 1 {
				return nil
			}
			clear(item.Data)
			return errJob
		})
		wantErr(t, err, context.DeadlineExceeded)
		wantEqual(t, "deliveries", strings.Join(deliveries, " "), "bad#1@0s 1#1@0s 2#1@0s bad#2@250ms bad#3@750ms bad#4@1.75s "+
			"bad#5@3.75s bad#6@7.75s bad#7@15.75s bad#8@31.75s bad#9@1m3.75s bad#10@2m7.75s bad#11@4m15.75s bad#12@8m31.75s "+
			"bad#13@17m3.75s bad#14@34m7.75s bad#15@1h4m7.75s bad#16@1h34m7.75s bad#17@2h4m7.75s bad#18@2h34m7.75s bad#19@3h4m7.75s bad#20@3h34m7.75s")
		wantEqual(t, "length", length(t, q), 0)
		consume(t, q.DeadLetters(), "bad")
		wantNoAttempts(t, srv)
		wantNoEphemerals(t, srv)
	})
}

func TestAnItemMovesToTheDeadLetters(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		q := recipes.NewQueue(env.Client(), env.Path(strings.Repeat("q", 4095-len(env.Root()))))
		largest := strings.Repeat("x", recipes.MaxDataSize)
		put(t, q, largest)
		ctx, stop := context.WithCancel(t.Context())
		attempts := 0
		done := start(ctx, consuming(q, func(context.Context, *recipes.Item) error {
			attempts++
			return errJob
		}, recipes.WithMaxAttempts(3), recipes.WithBackoff(time.Millisecond, time.Second)))
		consume(t, q.DeadLetters(), largest)
		stop()
		wantErr(t, (<-done).err, context.Canceled)
		wantEqual(t, "attempts", attempts, 3)
		wantEqual(t, "length", length(t, q), 0)
	})
}

func TestAnItemThatKillsItsConsumersMovesToTheDeadLetters(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		q := recipes.NewQueue(srv.Connect(), "/q")
		put(t, q, "poison")
		attempts := 0
		for range 22 {
			c := srv.Connect()
			func() {
				defer func() { _ = recover() }()
				_ = recipes.NewQueue(c, "/q").Consume(within(t, time.Hour), func(_ context.Context, item *recipes.Item) error {
					attempts++
					wantEqual(t, "attempt", item.Attempt, attempts)
					if attempts%2 == 1 {
						panic("poisoned")
					}
					c.Close()
					return nil
				})
			}()
		}
		wantEqual(t, "attempts", attempts, 20)
		wantEqual(t, "length", length(t, q), 0)
		wantEqual(t, "dead letters", length(t, q.DeadLetters()), 1)
	})
}

func TestAMoveToTheDeadLettersHappensOnceWhateverIsLost(t *testing.T) {
	move := zkmem.Fault{Op: zkmem.OpMulti, Path: "/q/dead-letters"}
	for _, effect := range []zkmem.Effect{zkmem.LoseRequest, zkmem.LoseReply, 0} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			c := srv.Connect()
			q := recipes.NewQueue(c, "/q")
			put(t, q, "bad")
			move.Effect = effect
			if effect == 0 {
				gate := srv.Hold(move)
				go func() {
					<-gate.Reached()
					srv.Expire(c.SessionID())
					gate.Release()
				}()
			} else {
				srv.Inject(move)
			}
			_ = q.Consume(within(t, time.Hour), func(context.Context, *recipes.Item) error { return errJob }, recipes.WithMaxAttempts(1))
			wantEqual(t, "length", length(t, q), 0)
			wantEqual(t, "dead letters", length(t, q.DeadLetters()), 1)
		})
	}
}

func TestWorkThatEndsDuringAShutdownIsAcknowledged(t *testing.T) {
	for name, loop := range map[string]func(context.Context, *recipes.Queue, handler){
		"Consume":      func(ctx context.Context, q *recipes.Queue, handle handler) { _ = q.Consume(ctx, handle) },
		"Take and Ack": takeAndAck,
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				q := recipes.NewQueue(srv.Connect(), "/q")
				put(t, q, numbers(50)...)
				for range 50 {
					c := remote(t, srv)
					ctx, stop := context.WithCancel(t.Context())
					loop(ctx, recipes.NewQueue(c, "/q"), func(context.Context, *recipes.Item) error {
						stop()
						return nil
					})
					c.Close()
				}
				wantEqual(t, "length", length(t, q), 0)
			})
		})
	}
}

func TestAShutdownInAPartitionTakesASessionTimeout(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		q := recipes.NewQueue(c, "/q")
		put(t, q, "1")
		ctx, stop := context.WithCancel(t.Context())
		began := time.Now()
		wantErr(t, q.Consume(ctx, func(context.Context, *recipes.Item) error {
			srv.Partition(c.SessionID())
			stop()
			return nil
		}), context.Canceled)
		wantEqual(t, "time", time.Since(began), zkmem.DefaultSessionTimeout)
	})
}

func TestAShutdownCostsNoAttemptAndNoWait(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		put(t, recipes.NewQueue(srv.Connect(), "/q"), "long")
		began := time.Now()
		for range 20 {
			wantErr(t, recipes.NewQueue(srv.Connect(), "/q").Consume(within(t, time.Second), func(ctx context.Context, item *recipes.Item) error {
				wantEqual(t, "attempt", item.Attempt, 1)
				<-ctx.Done()
				return ctx.Err()
			}), context.DeadlineExceeded)
		}
		wantEqual(t, "time", time.Since(began), 20*time.Second)
		consume(t, recipes.NewQueue(srv.Connect(), "/q"), "long")
		wantNoAttempts(t, srv)
	})
}

func TestAShutdownInTheMiddleOfAClaimCostsNoAttempt(t *testing.T) {
	for after := roundTrip / 2; after < 12*roundTrip; after += roundTrip {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			q, c := recipes.NewQueue(srv.Connect(), "/q"), remote(t, srv)
			put(t, q, "1", "2", "3")
			handled := 0
			count := func(context.Context, *recipes.Item) error {
				handled++
				return nil
			}
			_ = recipes.NewQueue(c, "/q").Consume(within(t, after), count, recipes.WithMaxAttempts(1))
			c.Close()
			_ = q.Consume(within(t, time.Minute), count, recipes.WithMaxAttempts(1))
			wantEqual(t, fmt.Sprint("items handled with a shutdown after ", after), handled, 3)
		})
	}
}

func TestADeadLetterIsNoMoreOpenThanItsItem(t *testing.T) {
	for _, acl := range [][]zk.ACL{onlyAnn, zk.DigestACL(zk.PermAll&^zk.PermAdmin, "ann", "secret")} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			stranger, ann := srv.Connect(), as(t, srv.Connect(), "ann")
			wantErr(t, recipes.CreatePath(t.Context(), stranger, "/q/items"), nil)
			put(t, recipes.NewQueue(ann, "/q", recipes.WithACL(acl)), "secret")
			q := recipes.NewQueue(ann, "/q")
			_ = q.Consume(within(t, 12*time.Hour), func(context.Context, *recipes.Item) error { return errJob })
			_, _, err := stranger.Get("/q/dead-letters/items/item-0000000000")
			wantErr(t, err, zk.ErrNoAuth)
			consume(t, q.DeadLetters(), "secret")
		})
	}
}

func TestAnItemThatCannotBeTouchedHoldsNobodyUp(t *testing.T) {
	allowOnly := func(permissions int32) func(*zkmem.Client) error {
		return func(c *zkmem.Client) error {
			return got(c.SetACL("/q/items/item-0000000000", zk.WorldACL(permissions), -1)).err
		}
	}
	for name, spoil := range map[string]func(*zkmem.Client) error{
		"another ACL": func(c *zkmem.Client) error { return got(c.SetACL("/q/items/item-0000000000", onlyAnn, -1)).err },
		"no READ":     allowOnly(zk.PermAll &^ zk.PermRead),
		"no DELETE":   allowOnly(zk.PermAll &^ zk.PermDelete),
		"stray children": func(c *zkmem.Client) error {
			return errors.Join(got(c.Create("/q/items/item-0000000000/a", nil, 0, anyone)).err, got(c.Create("/q/items/item-0000000000/b", nil, 0, anyone)).err)
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				c := srv.Connect()
				q := recipes.NewQueue(c, "/q")
				put(t, q, "bad", "1", "2")
				wantErr(t, spoil(c), nil)
				wantErr(t, q.Consume(within(t, time.Hour), func(context.Context, *recipes.Item) error { return nil }), context.DeadlineExceeded)
				wantEqual(t, "length", length(t, q), 1)
				wantAtMost(t, "calls in an hour", len(srv.Calls()), 2000)
			})
		})
	}
}

func TestConsumeFailsOnBadOptionsOrAQueueThatItMayNotChange(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		readable := append(zk.WorldACL(zk.PermRead), onlyAnn...)
		put(t, recipes.NewQueue(as(t, srv.Connect(), "ann"), "/q", recipes.WithACL(readable)), "1")
		q := recipes.NewQueue(srv.Connect(), "/q", recipes.WithACL(anyone))
		wantErr(t, q.Consume(t.Context(), nil), zk.ErrNoAuth)
		for _, bad := range []recipes.ConsumeOption{recipes.WithMaxAttempts(0), recipes.WithBackoff(0, 1), recipes.WithBackoff(2, 1)} {
			wantEqual(t, "says what must be", strings.Contains(q.Consume(t.Context(), nil, bad).Error(), "must be"), true)
		}
	})
}

func TestANewItemDoesNotInheritTheAttemptsOfItsNumber(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		q := recipes.NewQueue(c, "/q")
		put(t, q, "old")
		_ = q.Consume(within(t, time.Minute), func(context.Context, *recipes.Item) error { return errJob })
		wantErr(t, recipes.DeleteTree(t.Context(), c, "/q/items"), nil)
		put(t, q, "new")
		attempt := 0
		_ = recipes.NewQueue(c, "/q").Consume(within(t, time.Second), func(_ context.Context, item *recipes.Item) error {
			attempt = item.Attempt
			return nil
		})
		wantEqual(t, "attempt", attempt, 1)
	})
}

// takeTogether has each queue take an item at the same instant, and returns the items' numbers, sorted.
func takeTogether(t *testing.T, queues []*recipes.Queue) (taken []string) {
	var takes []<-chan outcome[*recipes.Item]
	for _, q := range queues {
		takes = append(takes, start(t.Context(), q.Take))
	}
	for _, take := range takes {
		item := (<-take).must(t)
		taken = append(taken, fmt.Sprintf("%03s", item.Data))
		wantErr(t, item.Ack(t.Context()), nil)
	}
	slices.Sort(taken)
	return taken
}

func TestTakesThatOverlapGetTheFirstItems(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		put(t, recipes.NewQueue(srv.Connect(), "/q"), numbers(200)...)
		var queues []*recipes.Queue
		for range 20 {
			queues = append(queues, recipes.NewQueue(remote(t, srv), "/q"))
		}
		next := 0
		for _, count := range []int{20, 1, 7, 20, 2, 1, 13, 20} {
			for _, item := range takeTogether(t, queues[:count]) {
				wantEqual(t, "item", item, fmt.Sprintf("%03d", next))
				next++
			}
		}
		wantNoEphemerals(t, srv)
	})
}

func TestConsumersThatDieInLineHoldOthersUpOnlyBriefly(t *testing.T) {
	for _, backlog := range []int{1, 100} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			dead := srv.Connect()
			producer := recipes.NewQueue(srv.Connect(), "/q")
			put(t, producer, "taken")
			take(t, producer, "taken")
			wantErr(t, recipes.CreatePath(t.Context(), dead, "/q/takers"), nil)
			for range 20 {
				got(dead.Create("/q/takers/dead-taker-", nil, zk.FlagEphemeralSequential, anyone)).must(t)
			}
			done := start(within(t, 2*time.Second), consuming(recipes.NewQueue(srv.Connect(), "/q"), func(context.Context, *recipes.Item) error { return nil }))
			synctest.Wait()
			put(t, producer, numbers(backlog)...)
			<-done
			wantEqual(t, "length", length(t, producer), 1)
		})
	}
}

func TestBusyConsumersNoticeAnItemThatComesBack(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		put(t, recipes.NewQueue(c, "/q"), numbers(1000)...)
		take(t, recipes.NewQueue(c, "/q"), "0")
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		var consumers sync.WaitGroup
		for range 20 {
			q := recipes.NewQueue(remote(t, srv), "/q")
			consumers.Go(func() {
				_ = q.Consume(ctx, func(_ context.Context, item *recipes.Item) error {
					if string(item.Data) == "0" {
						stop()
					}
					time.Sleep(200 * time.Millisecond)
					return nil
				})
			})
		}
		time.Sleep(time.Second)
		wantAtMost(t, "time", measure(srv, func() {
			c.Close()
			<-ctx.Done()
		}).elapsed, 1500*time.Millisecond)
		consumers.Wait()
	})
}

func TestAHandlerIsNotGivenAnItemWhoseClaimIsLost(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, expired := srv.Connect(), false
		// The log is written between the claim and the handler.
		expiring := slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{
			Level: slog.LevelDebug,
			ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
				if attr.Key == slog.MessageKey && attr.Value.String() == "acquired" && !expired {
					expired = true
					srv.Expire(c.SessionID())
					synctest.Wait()
				}
				return attr
			},
		}))
		put(t, recipes.NewQueue(c, "/q"), "job")
		var claims []error
		_ = recipes.NewQueue(c, "/q", recipes.WithLogger(expiring)).Consume(within(t, time.Minute), func(_ context.Context, item *recipes.Item) error {
			claims = append(claims, item.Context().Err())
			return nil
		})
		if !expired || len(claims) != 1 || claims[0] != nil {
			t.Errorf("expired: %v; the handler had claims that ended with %v", expired, claims)
		}
	})
}

func TestOnlyTheItemThatKillsAProcessIsGivenUpOn(t *testing.T) {
	for name, c := range map[string]struct {
		panics   bool
		attempts int
	}{"a crash": {false, 20}, "a panic": {true, 20}, "two attempts": {false, 2}} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			q := recipes.NewQueue(srv.Connect(), "/q")
			put(t, q, append([]string{"poison"}, numbers(20)...)...)
			for length(t, q) > 0 {
				process := srv.Connect()
				ctx, own := within(t, time.Hour), recipes.NewQueue(process, "/q")
				var running sync.WaitGroup
				for range 16 {
					running.Go(func() {
						defer process.Close()
						defer func() { _ = recover() }()
						_ = own.Consume(ctx, func(_ context.Context, item *recipes.Item) error {
							time.Sleep(time.Second)
							switch {
							case string(item.Data) != "poison":
								time.Sleep(time.Minute)
							case c.panics:
								panic("poisoned")
							default:
								process.Close()
							}
							return nil
						}, recipes.WithMaxAttempts(c.attempts), recipes.WithBackoff(time.Second, time.Second))
					})
				}
				running.Wait()
			}
			wantEqual(t, "dead letters after "+name, length(t, q.DeadLetters()), 1)
			consume(t, q.DeadLetters(), "poison")
		})
	}
}
