package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func runReport(context.Context) error {
	fmt.Println("running the report")
	return nil
}

func reportOnce(ctx context.Context, servers []string) error {
	client, err := zkclient.Connect(ctx, servers, 10*time.Second)
	if err != nil {
		return err
	}
	defer client.Close()

	return recipes.NewMutex(client, "/locks/report").Do(ctx, func(ctx context.Context, _ *recipes.Hold) error {
		return runReport(ctx) // ctx also ends before anyone else can hold.
	})
}

// The same code runs on a real cluster: only the addresses differ.
func Example() {
	srv := zkmem.New()
	defer srv.Close()
	check(reportOnce(context.Background(), []string{srv.Addr()}))
	// Output: running the report
}

func ExampleMutex() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	mine := recipes.NewMutex(srv.Connect(), "/locks/job", recipes.WithData([]byte("host-1")))
	theirs := recipes.NewMutex(srv.Connect(), "/locks/job")

	hold, err := mine.Lock(ctx)
	check(err)
	_, err = theirs.TryLock(ctx)
	fmt.Println(err)
	contenders, err := theirs.Contenders(ctx)
	check(err)
	fmt.Println(string(contenders[0].Data), contenders[0].Holds)
	check(hold.Unlock(ctx))
	// Output:
	// recipes: lock "/locks/job": held by another
	// host-1 true
}

func ExampleHold_Multi() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	client := srv.Connect()
	check(recipes.CreatePath(ctx, client, "/state"))
	hold, err := recipes.NewMutex(client, "/locks/state").Lock(ctx)
	check(err)

	_, err = hold.Multi(ctx, &zk.SetDataRequest{Path: "/state", Data: []byte("v1"), Version: -1})
	fmt.Println(err)
	srv.Expire(client.SessionID())
	_, err = hold.Multi(ctx, &zk.SetDataRequest{Path: "/state", Data: []byte("v2"), Version: -1})
	fmt.Println(errors.Is(err, recipes.ErrLost))
	// Output:
	// <nil>
	// true
}

func saveState(ctx context.Context, client zkclient.Client, state []byte) error {
	return recipes.NewMutex(client, "/locks/state").Do(ctx, func(ctx context.Context, hold *recipes.Hold) error {
		_, err := hold.Multi(ctx, &zk.SetDataRequest{Path: "/state", Data: state, Version: -1})
		return err // ErrLost means that the lock was gone, and nothing was written.
	})
}

func ExampleMutex_Do() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	client := srv.Connect()
	check(recipes.CreatePath(ctx, client, "/state"))
	fmt.Println(saveState(ctx, client, []byte("v1")))
	// Output: <nil>
}

func ExampleSimpleLock() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	lock := recipes.NewSimpleLock(srv.Connect(), "/locks/job")

	hold, err := lock.Lock(ctx)
	check(err)
	_, err = lock.TryLock(ctx)
	fmt.Println(errors.Is(err, recipes.ErrLocked))
	check(hold.Unlock(ctx))
	// Output: true
}

func ExampleRWMutex() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	lock := recipes.NewRWMutex(srv.Connect(), "/locks/schema")

	for range 2 {
		_, err := lock.RLock(ctx)
		fmt.Println("reader:", err)
	}
	_, err := lock.TryLock(ctx)
	fmt.Println("writer:", err)
	// Output:
	// reader: <nil>
	// reader: <nil>
	// writer: recipes: lock "/locks/schema": held by another
}

func ExampleSemaphore() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	pool := recipes.NewSemaphore(srv.Connect(), "/pools/db", 2)

	for range 3 {
		_, err := pool.TryAcquire(ctx)
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// <nil>
	// recipes: lock "/pools/db": held by another
}

func ExampleElection() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	hold, err := recipes.NewElection(srv.Connect(), "/leader").Campaign(ctx, []byte("10.0.0.1:80"))
	check(err)

	for leader, err := range recipes.NewElection(srv.Connect(), "/leader").Observe(ctx) {
		check(err)
		if leader == nil {
			fmt.Println("nobody leads")
			break
		}
		fmt.Println(string(leader.Data), "leads")
		check(hold.Unlock(ctx)) // The leader resigns.
	}
	// Output:
	// 10.0.0.1:80 leads
	// nobody leads
}

func serveAsLeader(ctx context.Context, client zkclient.Client, address string, serve func(context.Context) error) error {
	return recipes.NewElection(client, "/leader").Lead(ctx, []byte(address), func(ctx context.Context, _ *recipes.Hold) error {
		return serve(ctx) // It is called again if the lead is lost and won back.
	})
}

func ExampleElection_Lead() {
	srv := zkmem.New()
	defer srv.Close()
	check(serveAsLeader(context.Background(), srv.Connect(), "10.0.0.1:80", func(context.Context) error {
		fmt.Println("leading")
		return nil
	}))
	// Output: leading
}

func work(ctx context.Context, queue *recipes.Queue, handle func(context.Context, []byte) error) error {
	return queue.Consume(ctx, func(ctx context.Context, item *recipes.Item) error {
		return handle(ctx, item.Data) // After an error the item is tried again later.
	})
}

func ExampleQueue() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	queue := recipes.NewQueue(srv.Connect(), "/tasks")
	check(queue.Put(ctx, []byte("resize")))
	check(queue.Put(ctx, []byte("upload")))

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	check(queue.Put(ctx, []byte("stop")))
	fmt.Println(work(ctx, queue, func(_ context.Context, task []byte) error {
		fmt.Println(string(task))
		if string(task) == "stop" {
			stop()
		}
		return nil
	}))
	// Output:
	// resize
	// upload
	// stop
	// recipes: consume from "/tasks": context canceled
}

func requeueOne(ctx context.Context, queue *recipes.Queue) error {
	item, err := queue.DeadLetters().Take(ctx)
	if err != nil {
		return err
	}
	if err := queue.Put(ctx, item.Data); err != nil {
		return errors.Join(err, item.Release(ctx))
	}
	return item.Ack(ctx)
}

func ExampleQueue_DeadLetters() {
	srv := zkmem.New()
	defer srv.Close()
	ctx, stop := context.WithCancel(context.Background())
	queue := recipes.NewQueue(srv.Connect(), "/tasks")
	check(queue.Put(ctx, []byte("upload")))
	var operator sync.WaitGroup
	defer operator.Wait()
	operator.Go(func() { check(requeueOne(context.Background(), queue)) })

	tries := 0
	_ = queue.Consume(ctx, func(_ context.Context, item *recipes.Item) error {
		fmt.Println(string(item.Data), "attempt", item.Attempt)
		tries++
		if tries == 3 {
			stop()
			return nil
		}
		return errors.New("the disk is full")
	}, recipes.WithMaxAttempts(2), recipes.WithBackoff(time.Millisecond, time.Second))
	// Output:
	// upload attempt 1
	// upload attempt 2
	// upload attempt 1
}

func serveRegions(ctx context.Context, client zkclient.Client, name string, serve func(context.Context, string) error) error {
	shards := recipes.NewShards(client, "/regions", []string{"america", "asia", "europe"})
	return shards.Run(ctx, name, func(ctx context.Context, region string, _ *recipes.Hold) error {
		return serve(ctx, region) // ctx ends when the region is to move.
	})
}

func ExampleShards() {
	srv := zkmem.New()
	defer srv.Close()
	ctx, stop := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Add(3)
	go func() {
		serving.Wait()
		stop()
	}()
	_ = serveRegions(ctx, srv.Connect(), "web-1", func(_ context.Context, region string) error {
		fmt.Println("serving", region)
		serving.Done()
		return nil
	})
	// Unordered output:
	// serving america
	// serving asia
	// serving europe
}

func ExampleNewThresholdQueue() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	queue := recipes.NewThresholdQueue(srv.Connect(), "/batch", 2)
	check(queue.Put(ctx, []byte("first")))

	brief, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	_, err := queue.Take(brief)
	fmt.Println(err)
	check(queue.Put(ctx, []byte("second")))
	item, err := queue.Take(ctx)
	check(err)
	fmt.Println(string(item.Data))
	// Output:
	// recipes: take from "/batch": context deadline exceeded
	// first
}

func addHost(ctx context.Context, client zkclient.Client, host string) ([]byte, error) {
	return recipes.NewValue(client, "/config/hosts").Update(ctx, func(old []byte) ([]byte, error) {
		return append(old, host+";"...), nil // It is called again if somebody else writes first.
	})
}

func ExampleValue() {
	srv := zkmem.New()
	defer srv.Close()

	for _, host := range []string{"a", "b"} {
		data, err := addHost(context.Background(), srv.Connect(), host)
		fmt.Println(string(data), err)
	}
	// Output:
	// a; <nil>
	// a;b; <nil>
}

func ExampleValue_Watch() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	level := recipes.NewValue(srv.Connect(), "/config/level")

	for node, err := range level.Watch(ctx) {
		check(err)
		fmt.Printf("%t %q\n", node.Exists(), node.Data)
		if node.Exists() {
			break
		}
		_, err = level.Update(ctx, func([]byte) ([]byte, error) { return []byte("debug"), nil })
		check(err)
	}
	// Output:
	// false ""
	// true "debug"
}

func ExampleCounter() {
	srv := zkmem.New()
	defer srv.Close()
	counter := recipes.NewCounter(srv.Connect(), "/visits")

	srv.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseReply})
	fmt.Println(counter.Add(context.Background(), 5))
	// Output: 5 <nil>
}

func ExampleBarrier() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	barrier := recipes.NewBarrier(srv.Connect(), "/migrating")
	check(barrier.Raise(ctx))

	var waiter sync.WaitGroup
	waiter.Go(func() {
		check(recipes.NewBarrier(srv.Connect(), "/migrating").Wait(ctx))
		fmt.Println("serving")
	})
	fmt.Println("migrated")
	check(barrier.Lower(ctx))
	waiter.Wait()
	// Output:
	// migrated
	// serving
}

func ExampleDoubleBarrier() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()

	var workers sync.WaitGroup
	for range 2 {
		workers.Go(func() {
			fmt.Println("ready")
			round, err := recipes.NewDoubleBarrier(srv.Connect(), "/phase", 2).Enter(ctx)
			check(err)
			fmt.Println("working")
			check(round.Leave(ctx))
			fmt.Println("done")
		})
	}
	workers.Wait()
	// Output:
	// ready
	// ready
	// working
	// working
	// done
	// done
}

func ExampleGroup() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	group := recipes.NewGroup(srv.Connect(), "/services/api")

	membership, err := group.Join(ctx, "api-1", []byte("10.0.0.1:80"))
	check(err)
	members, err := group.Members(ctx)
	check(err)
	fmt.Printf("%s\n", members)
	check(membership.Leave(ctx))
	// Output: [{api-1 10.0.0.1:80}]
}

func mirror(ctx context.Context, client zkclient.Client, use func(map[string][]byte)) error {
	config := map[string][]byte{}
	for changes, err := range recipes.WatchTree(ctx, client, "/config") {
		if err != nil {
			return err
		}
		for _, node := range changes {
			if node.Err != nil {
				log.Print(node.Err) // It may not be read. The others go on.
			}
			if node.Exists() {
				config[node.Path] = node.Data
			} else {
				delete(config, node.Path)
			}
		}
		use(config)
	}
	return nil
}

func ExampleWatchTree() {
	srv := zkmem.New()
	defer srv.Close()
	ctx, stop := context.WithCancel(context.Background())
	client := srv.Connect()
	check(recipes.CreatePath(ctx, client, "/config/db"))

	err := mirror(ctx, client, func(config map[string][]byte) {
		fmt.Println(config)
		stop()
	})
	fmt.Println(err)
	// Output:
	// map[/config:[] /config/db:[]]
	// recipes: watch "/config": context canceled
}

func ExampleDeleteTree() {
	srv, ctx := zkmem.New(), context.Background()
	defer srv.Close()
	client := srv.Connect()

	check(recipes.CreatePath(ctx, client, "/app/cache/images"))
	check(recipes.DeleteTree(ctx, client, "/app/cache"))
	fmt.Print(srv.Tree())
	// Output:
	// /app
}
