package zksteer

import (
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/network"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/server"
)

// All that the simulator knows of go-zookeeper in particular stands in this file.

const stockPackage = "github.com/go-zookeeper/zk."

// markStockRequest says how a request that has just been written may be scheduled.
func markStockRequest(frames *server.Frames, m *server.Message) {
	op := m.Req.Op
	// Its goroutines race to queue their calls. zkclient puts watches back before any.
	if op != proto.OpConnect && op != proto.OpClose && m.Req.Xid != proto.SetWatchesXid {
		m.Batch = frames.Conn.ClientHost().Batch()
	}
	if w := m.Req.Watches; w != nil { // They come in map order, and the events that catch up follow it.
		slices.Sort(w.Data)
		slices.Sort(w.Exist)
		slices.Sort(w.Child)
	}
	if op != proto.OpPing {
		return
	}
	m.Background = true
	// Only a ping finds the buffer full. Which of several racing calls would
	// find it so is up to Go's scheduler, and a run must not depend on that.
	if frames.Conn.Stall(network.Up) == network.Blocked {
		frames.Stream.BlockOn(m)
	}
}

// stripRandomID cuts out of path the random id of a protected node. An id from
// UniqueID, which starts with a session's, is the same in every run and stays.
func (p protocol) stripRandomID(path string) string {
	const idLength, sessionLength = 32, 16
	before, rest, _ := strings.Cut(path, "/_c_")
	if len(rest) < idLength {
		return path
	}
	session, _ := strconv.ParseInt(rest[:sessionLength], 16, 64)
	if p.c.machineOf(session) != nil {
		return path
	}
	return before + "/_c_" + rest[idLength:]
}

// InStockClient reports whether a function belongs to go-zookeeper, its lock included.
func InStockClient(function string) bool { return strings.HasPrefix(function, stockPackage) }

// InStockConnection reports whether a function belongs to a *zk.Conn.
func InStockConnection(function string) bool {
	return strings.HasPrefix(function, stockPackage+"(*Conn)") || strings.HasPrefix(function, stockPackage+"Connect")
}

// AwaitsStockReply reports whether a goroutine in this function waits for a request that another sends.
func AwaitsStockReply(function string) bool {
	return strings.HasPrefix(function, stockPackage+"(*Conn).request") || strings.HasPrefix(function, stockPackage+"(*Conn).Close") ||
		strings.Contains(function, "/zkclient.")
}
