package zksteer

import (
	"go/token"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/goruntime"
)

// All that the simulator knows of go-zookeeper and its forks stands in this file, but for how goruntime finds them.

// markStockRequest says how a request that has just been written may be scheduled.
func markStockRequest(frames *server.Frames, m *server.Message, callsRace bool) {
	op := m.Req.Op
	// Its goroutines race to queue their calls. zkclient puts watches back before any.
	if callsRace && op != proto.OpConnect && op != proto.OpClose && m.Req.Xid != proto.SetWatchesXid {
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

// stripRandomIDs cuts UUIDs and the ids of protected nodes out of text. An id from
// UniqueID, which starts with a session's, is the same in every run and stays.
func (p protocol) stripRandomIDs(text string) string {
	const shortestID, sessionLength = 32, 16
	if len(text) < shortestID {
		return text
	}
	return describe.IDPattern.ReplaceAllStringFunc(text, func(id string) string {
		session, _ := strconv.ParseInt(id[:sessionLength], 16, 64)
		if p.c.userOf(session) != nil {
			return id
		}
		return ""
	})
}

// InStockConnection reports whether a function belongs to a *zk.Conn.
func InStockConnection(function string) bool {
	name, ok := goruntime.InStockClient(function)
	return ok && (strings.HasPrefix(name, "(*Conn)") || strings.HasPrefix(name, "Connect"))
}

// AwaitsStockReply reports whether a goroutine in this function waits for a request that another sends.
func AwaitsStockReply(function string) bool {
	name, ok := goruntime.InStockClient(function)
	return ok && (strings.HasPrefix(name, "(*Conn).request") || strings.HasPrefix(name, "(*Conn).Close")) ||
		strings.Contains(function, "/zkclient.") || strings.HasSuffix(function, "/recipes.together")
}

// StockCallIn returns the name of a function, such as Exists, if it is a stock client's method that makes a call.
func StockCallIn(function string) (method string, ok bool) {
	name, ok := goruntime.InStockClient(function)
	if !ok {
		name, ok = strings.CutPrefix(function, goruntime.Module+"zkmem/zkclient.")
	}
	receiver, method, _ := strings.Cut(name, ".")
	isClient := ok && (receiver == "(*Conn)" || receiver == "(*adapter)")
	return method, isClient && token.IsIdentifier(method) && token.IsExported(method)
}
