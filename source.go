// Package zksim has nothing to call. Start with package zkmem for a ZooKeeper inside a test:
//
//	srv := zkmem.Start(t)
//	conn, _, err := zk.Connect([]string{srv.Addr()}, 10*time.Second)
//
// Package sim finds the schedule that breaks your code, and package recipes has locks, elections and queues for production.
package zksim

import "embed"

// Source lets an installed command build itself again with the overlay, as "zksim simulate" must.
//
//go:embed go.mod go.sum source.go cmd all:internal fuzz/*.go fuzz/internal recipes sim zkmem
var Source embed.FS
