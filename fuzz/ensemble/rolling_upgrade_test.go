package ensemble

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
)

// testRollingUpgrade has a process built from the release meet what only the working tree can do.
func testRollingUpgrade(t *testing.T, released string) {
	for name, test := range map[string]func(*testing.T, *zkmem.Server, oldPeer){
		"an item that has failed": testOldAckOfARetriedItem,
		"a crowd of consumers":    testOldConsumerInACrowd,
		"data that changes":       testOldReaderOfChangedData,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := zkmem.Start(t)
			test(t, server, oldPeer{startPeer(t, released, server)})
		})
	}
}

type oldPeer struct{ *peer }

func (p oldPeer) ask(verb, path, argument string) string {
	p.send(verb, path, argument)
	return p.answer()
}

func (p oldPeer) want(answer, verb, path, argument string) {
	p.t.Helper()
	if got := p.ask(verb, path, argument); got != answer {
		p.t.Fatalf("%s %s %s -> %s; want %s\n%s", verb, path, argument, got, answer, p.server.Tree())
	}
}

func testOldAckOfARetriedItem(t *testing.T, server *zkmem.Server, old oldPeer) {
	for _, item := range []string{"bad", "worse", "last"} {
		old.want("ok", "put", "/q", item)
	}
	queue := recipes.NewQueue(server.Connect(), "/q")
	consumeUntil := func(last string, opts ...recipes.ConsumeOption) {
		ctx, stop := context.WithCancel(t.Context())
		defer stop()
		_ = queue.Consume(ctx, func(_ context.Context, item *recipes.Item) error {
			if string(item.Data) != last {
				return errors.New("failed")
			}
			stop()
			return nil
		}, opts...)
	}
	consumeUntil("last", recipes.WithBackoff(time.Hour, time.Hour))
	old.want("bad", "take", "/q", "")
	old.want("ok", "ack", "/q", "")

	old.want("ok", "put", "/q", "last")
	queue = recipes.NewQueue(server.Connect(), "/q")
	consumeUntil("last", recipes.WithMaxAttempts(1))
	old.want("0", "len", "/q", "")
	old.want("worse", "take", "/q/dead-letters", "")
	old.want("ok", "ack", "/q/dead-letters", "")
	if tree := server.Tree(); strings.Contains(tree, "item-") {
		t.Errorf("left behind:\n%s", tree)
	}
}

func testOldConsumerInACrowd(t *testing.T, server *zkmem.Server, old oldPeer) {
	const items, oldShare = 300, 30
	for i := range items {
		old.want("ok", "put", "/q", fmt.Sprint(i))
	}
	var (
		handled            sync.Map
		consumers, pending sync.WaitGroup
	)
	pending.Add(items)
	note := func(item string) {
		if _, again := handled.Swap(item, true); again {
			t.Errorf("item %s came twice", item)
		} else {
			pending.Done()
		}
	}
	ctx, stop := context.WithCancel(t.Context())
	const crowd = 6
	pace := make(chan struct{}, items) // It keeps the crowd from draining the queue before the old one has had its share.
	for range crowd {
		queue := recipes.NewQueue(server.Connect(), "/q")
		consumers.Go(func() {
			_ = queue.Consume(ctx, func(_ context.Context, item *recipes.Item) error {
				<-pace
				note(string(item.Data))
				return nil
			})
		})
	}
	for range oldShare {
		old.send("take", "/q", "")
		for range crowd {
			pace <- struct{}{}
		}
		note(old.answer())
		old.want("ok", "ack", "/q", "")
	}
	close(pace)
	pending.Wait()
	stop()
	consumers.Wait()
	old.want("0", "len", "/q", "")
}

func testOldReaderOfChangedData(t *testing.T, server *zkmem.Server, old oldPeer) {
	ctx, c := t.Context(), server.Connect()
	member, err := recipes.NewGroup(c, "/g").Join(ctx, "new", []byte("1"))
	check(t, err)
	check(t, member.SetData(ctx, []byte("2")))
	old.want("new=2", "members", "/g", "")

	check(t, recipes.NewElection(c, "/e").Lead(ctx, nil, func(ctx context.Context, hold *recipes.Hold) error {
		check(t, hold.SetData(ctx, []byte("first")))
		old.want("first", "leader", "/e", "")
		old.send("campaign", "/e", "old")
		check(t, server.WaitForChildren(ctx, "/e", 2))
		check(t, hold.SetData(ctx, []byte("second")))
		if answer := old.answerUnlessBlocked(); answer != blocks {
			t.Errorf("the old candidate answered %s while the new one led", answer)
		}
		return nil
	}))
	if answer := old.answer(); answer != "ok" {
		t.Errorf("the old candidate answered %s", answer)
	}
}

// testMixedShards has old and new members share one list, and then adds a new one with another.
func testMixedShards(t *testing.T, released, current string) {
	server := zkmem.Start(t)
	var members []oldPeer
	join := func(program, argument, want string) {
		t.Helper()
		members = append(members, oldPeer{startPeer(t, program, server)})
		members[len(members)-1].want("ok", "share", "/s", argument)
		var got []string
		for ctx := patient(t); ctx.Err() == nil; pause() {
			got = nil
			for _, member := range members {
				got = append(got, member.ask("owned", "/s", ""))
			}
			if regexp.MustCompile(want).MatchString(strings.Join(got, " ")) {
				return
			}
		}
		t.Fatalf("after %s the members own %v; want %s", argument, got, want)
	}
	join(released, "a=12", "^12$")
	join(current, "b=12", "^6 6$")
	join(released, "c=12", "^4 4 4$")
	join(current, "d=13", "^4 (4 4 1|3 4 2|2 4 3|1 4 4)$") // The old ones keep what they have, and nothing is left over.
	server.Expire(members[0].session)
	join(current, "e=12", "^[1-3] [1-3] [1-3] [1-4] [1-3]$")
}
