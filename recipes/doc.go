// Package recipes has locks, queues, barriers, elections, shards and watchers
// for ZooKeeper.
//
//	client, err := zkclient.Connect(ctx, servers, 10*time.Second)
//	if err != nil {
//		return err
//	}
//	defer client.Close()
//
//	return recipes.NewMutex(client, "/locks/report").Do(ctx, func(ctx context.Context, _ *recipes.Hold) error {
//		return runReport(ctx) // ctx also ends before anyone else can hold.
//	})
//
// They run unchanged on a real cluster, on zkmem's fake and in a simulation, and
// all keep to the same rules:
//
//   - A constructor makes no call. If its arguments are bad, every method says so.
//   - A value may be shared by goroutines.
//   - A call rides out lost replies, reconnects and expiries. It fails when its
//     context ends, its client is closed (zk.ErrClosing) or the server refuses.
//   - A call returns promptly when its context ends, even in a partition. What it
//     leaves on the server is removed once the server can be reached. One
//     that has work to hand in first, such as Do or Consume, says how long it waits.
//   - Nothing polls, and every goroutine ends when the client closes.
//
// Errors are wrapped: test them with errors.Is.
package recipes
