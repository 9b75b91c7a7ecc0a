// Package describe gives requests, replies and nodes as text, for logs and traces.
package describe

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Session gives an id as ZooKeeper prints it.
func Session(session int64) string { return "0x" + strconv.FormatUint(uint64(session), 16) }

// Path quotes what could pass for something else, or drive a terminal.
func Path(path string) string {
	if quoted := strconv.Quote(path); path == "" || len(quoted) != len(path)+2 || strings.Contains(path, " ") {
		return quoted
	}
	return path
}

// Data gives the start of a node's data.
func Data(data []byte) string {
	const shown = 40
	if len(data) > shown {
		return fmt.Sprintf("%q... (%d bytes)", data[:shown], len(data))
	}
	return strconv.Quote(string(data))
}

// Shorten cuts text after so many bytes, and says how long it was.
func Shorten(text string, longest int) string {
	if len(text) <= longest {
		return text
	}
	return fmt.Sprintf("%s... (%d bytes)", strings.ToValidUTF8(text[:longest], ""), len(text))
}

func list[T any](items []T, text func(*T) string) string {
	const shown = 8
	var parts []string
	for i := range items[:min(len(items), shown)] {
		parts = append(parts, text(&items[i]))
	}
	if len(items) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func names(all []string) string {
	return list(all, func(name *string) string { return Path(*name) })
}

// Request gives a request on one line.
func Request(req *proto.Request) string {
	words := []string{req.Op.String()}
	note := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	switch req.Op {
	case proto.OpConnect:
		note(req.Hello.SessionID == 0, "for a new session")
		note(req.Hello.SessionID != 0, "to resume the session")
	case proto.OpMulti, proto.OpMultiRead:
		note(true, list(req.Ops, Request))
	case proto.OpSetWatches, proto.OpSetWatches2:
		w := req.Watches // Clients send these in map order.
		note(true, names(slices.Sorted(slices.Values(slices.Concat(w.Data, w.Exist, w.Child, w.Persistent, w.Recursive)))))
	case proto.OpAuth: // The credential stays out of logs.
		note(true, Path(req.Path))
	case proto.OpSASL: // So does the token.
	default:
		note(req.Path != "", Path(req.Path))
		note(len(req.Data) > 0 || req.Op == proto.OpSetData, Data(req.Data))
		note(req.Watch, "and watch")
		if req.Op.IsCreate() {
			note(req.Flags == zk.FlagEphemeral || req.Flags == zk.FlagEphemeralSequential, "ephemeral")
			note(proto.IsSequential(req.Flags), "sequential")
			note(req.Op == proto.OpCreateContainer, "container")
			note(req.TTL > 0, fmt.Sprintf("ttl=%dms", req.TTL))
		} else {
			note(req.Op.IsWrite() && req.Version != proto.AnyVersion, fmt.Sprintf("if version=%d", req.Version))
		}
	}
	return strings.Join(words, " ")
}

// Reply gives a reply or an event on one line.
func Reply(reply *proto.Reply) string {
	if code := reply.Failure(); code != proto.OK {
		return code.String()
	}
	switch {
	case reply.Op == proto.OpEvent:
		return strings.TrimPrefix(reply.Event.String(), "Event") + " " + Path(reply.Path)
	case reply.Op == proto.OpConnect && reply.Hello.SessionID == 0:
		return "session expired"
	case reply.Op.IsCreate():
		return "created " + Path(reply.Path)
	case reply.Op == proto.OpGetData:
		return fmt.Sprintf("%s version=%d", Data(reply.Data), reply.Stat.Version)
	case reply.Op == proto.OpExists:
		return "it exists"
	case reply.Op == proto.OpSetData:
		return fmt.Sprintf("version=%d", reply.Stat.Version)
	case reply.Names != nil:
		return names(reply.Names)
	case len(reply.Results) > 0:
		return list(reply.Results, Reply)
	}
	return "ok"
}
