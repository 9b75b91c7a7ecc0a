package zktest

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/client/transport"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

const dialTimeout = 2 * time.Second

// cluster is a real cluster, seen through relays that can be held or broken.
type cluster struct {
	servers    []string
	dialer     transport.Dialer
	goroutines sync.WaitGroup

	mu         sync.Mutex
	changed    sync.Cond
	relays     map[*relay]struct{}
	known      map[int64]*proto.Handshake // the sessions not known to have ended
	partitions server.Partitions
	expiring   map[int64]bool
	failures   []error
	closed     bool
}

func newCluster(servers []string, tlsConfig *tls.Config) *cluster {
	cl := &cluster{
		servers: servers, relays: make(map[*relay]struct{}), known: make(map[int64]*proto.Handshake),
		expiring: make(map[int64]bool),
	}
	cl.dialer.TLS = tlsConfig
	cl.changed.L = &cl.mu
	return cl
}

// checkReachable fails at once where nothing listens, which a client would take for an outage.
func (cl *cluster) checkReachable(ctx context.Context) error {
	var errs []error
	for _, address := range cl.servers {
		conn, err := cl.dialer.Connect(ctx, address, dialTimeout)
		if err == nil {
			return conn.Close()
		}
		errs = append(errs, err)
	}
	return fmt.Errorf("the cluster cannot be reached: %w", errors.Join(errs...))
}

// Servers repeats a short list, or a stock client would sleep a second before it reconnects.
func (cl *cluster) Servers() []string {
	count := len(cl.servers)
	return slices.Repeat(cl.servers, (reconnect.Round(count)+count-1)/count)
}

// sessions lists those of ours that session stands for.
func (cl *cluster) sessions(session int64) []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(cl.known)), func(id int64) bool {
		return id != session && session != zkmem.AllSessions
	})
}

func (cl *cluster) Disconnect(session int64) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for r := range cl.relays {
		if r.session != 0 && (r.session == session || session == zkmem.AllSessions) {
			r.disconnect()
		}
	}
	return len(cl.sessions(session)) > 0
}

func (cl *cluster) Partition(session int64) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	ids := cl.sessions(session)
	cl.partitions.Cut(session, ids, network.BothWays)
	return len(ids) > 0
}

func (cl *cluster) Heal(session int64) bool {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	healed := len(cl.partitions.Heal(session)) > 0
	cl.changed.Broadcast()
	return healed
}

func (cl *cluster) Expire(session int64) (wasAlive bool) {
	cl.mu.Lock()
	defer cl.mu.Unlock()
	for _, id := range cl.sessions(session) {
		// Its client is kept away meanwhile, or it would take the session back.
		granted := cl.known[id]
		cl.expiring[id] = true
		cl.mu.Unlock()
		alive, err := cl.closeSession(granted)
		cl.Disconnect(id)
		cl.mu.Lock()
		delete(cl.expiring, id)
		cl.changed.Broadcast()
		if err != nil {
			cl.failures = append(cl.failures, fmt.Errorf("expire session %#x: %w", uint64(id), err))
			continue
		}
		delete(cl.known, id)
		wasAlive = wasAlive || alive
	}
	return wasAlive
}

// close breaks the connections that are left, and returns the faults that failed.
func (cl *cluster) close() error {
	cl.mu.Lock()
	cl.closed = true
	for r := range cl.relays {
		r.disconnect()
	}
	err := errors.Join(cl.failures...)
	cl.mu.Unlock()
	cl.goroutines.Wait()
	return err
}
