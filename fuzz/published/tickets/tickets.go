// Package tickets is a gRPC service that hands out numbers, each at most once.
// To spare ZooKeeper, it writes there only once for each block of numbers.
package tickets

import (
	"errors"
	"strconv"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"
)

const (
	node      = "/tickets"
	blockSize = 10
)

// Serve has a flaw. It records a block once it is used up, so a restart goes back to the block's start.
func Serve(servers []string) error {
	return serve(servers, func(start int64) int64 { return start })
}

// ServeMended records the end of a block before it uses any of it.
func ServeMended(servers []string) error {
	return serve(servers, func(start int64) int64 { return start + blockSize })
}

type counter struct {
	conn *zk.Conn
	mark func(blockStart int64) int64 // what to record as a block begins

	mu        sync.Mutex
	next, end int64
}

func serve(servers []string, mark func(int64) int64) error {
	conn, _, err := zk.Connect(servers, 10*time.Second)
	if err != nil {
		return err
	}
	return listen(&counter{conn: conn, mark: mark})
}

func (c *counter) take() (int64, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.next == c.end {
		if err := c.beginBlock(); err != nil {
			return 0, err
		}
	}
	c.next++
	return c.next, nil
}

func (c *counter) beginBlock() error {
	_, err := c.conn.Create(node, []byte("0"), 0, zk.WorldACL(zk.PermAll))
	if err != nil && !errors.Is(err, zk.ErrNodeExists) {
		return err
	}
	text, stat, err := c.conn.Get(node)
	if err != nil {
		return err
	}
	recorded, err := strconv.ParseInt(string(text), 10, 64)
	if err != nil {
		return err
	}
	start := max(recorded, c.end)
	if _, err := c.conn.Set(node, strconv.AppendInt(nil, c.mark(start), 10), stat.Version); err != nil {
		return err
	}
	c.next, c.end = start, start+blockSize
	return nil
}
