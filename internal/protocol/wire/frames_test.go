package wire_test

// A client's side of the protocol. It shares nothing with the codec under test.

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/script"
)

var opcodes = map[string]int32{
	"create": 1, "delete": 2, "exists": 3, "get": 4, "set": 5, "getACL": 6, "setACL": 7, "childNames": 8, "sync": 9,
	"ping": 11, "children": 12, "check": 13, "multi": 14, "create2": 15, "reconfig": 16, "checkWatches": 17,
	"removeWatches": 18, "createContainer": 19, "createTTL": 21, "multiRead": 22, "auth": 100, "setWatches": 101,
	"sasl": 102, "ephemerals": 103, "descendants": 104, "setWatches2": 105, "addWatch": 106, "whoAmI": 107, "close": -11,
}

var errorNames = map[int32]string{
	0: "ok", -2: "RuntimeInconsistency", -5: "MarshallingError", -6: "Unimplemented", -8: "BadArguments", -101: "NoNode",
	-102: "NoAuth", -103: "BadVersion", -108: "NoChildrenForEphemerals", -110: "NodeExists", -111: "NotEmpty",
	-114: "InvalidACL", -115: "AuthFailed", -119: "NotReadOnly", -121: "NoWatcher", -123: "ReconfigDisabled",
	-124: "AuthRequired",
}

func errorName(code int32) string {
	if name, ok := errorNames[code]; ok {
		return name
	}
	return fmt.Sprint("error ", code)
}

// pack encodes fixed-size values, strings and buffers.
func pack(fields ...any) (out []byte) {
	for _, field := range fields {
		var tail []byte
		switch value := field.(type) {
		case string:
			field, tail = int32(len(value)), []byte(value)
		case []byte:
			field, tail = int32(len(value)), value
			if value == nil {
				field = int32(-1)
			}
		case raw:
			field = []byte(value)
		}
		head, err := binary.Append(out, binary.BigEndian, field)
		if err != nil {
			panic(err)
		}
		out = append(head, tail...) //nolint:gocritic // head is out, grown.
	}
	return out
}

// raw is packed with no length.
type raw []byte

func framed(fields ...any) []byte { return pack(append([]byte{}, pack(fields...)...)) }

func handshake(lastZxid int64, timeout int32, session int64, password []byte, tail ...any) []byte {
	return framed(int32(0), lastZxid, timeout, session, password, raw(pack(tail...)))
}

// request is the frame for op. The verb "frame" has any opcode, and its path for a body.
func request(view *script.View, op script.Op, xid int32, lastZxid int64) []byte {
	opcode, known := opcodes[op.Verb]
	if op.Verb == "frame" {
		return framed(xid, op.Int32("op"), raw(op.Path))
	} else if !known {
		panic("there is no verb " + op.Verb)
	}
	if op.Has("padto") {
		op.Data = make([]byte, int(op.Int32("padto"))-8-len(body(view, op, lastZxid)))
	}
	return framed(xid, opcode, body(view, op, lastZxid))
}

func body(view *script.View, op script.Op, lastZxid int64) raw {
	path, version, flags := view.Target(op), op.Int32("version"), op.Int32("flags")
	acl := raw(pack(int32(len(op.ACL))))
	for _, entry := range op.ACL {
		acl = append(acl, pack(entry.Perms, entry.Scheme, entry.ID)...)
	}
	switch op.Verb {
	case "create", "create2", "createContainer":
		return pack(path, op.Data, acl, flags)
	case "createTTL":
		return pack(path, op.Data, acl, flags, op.Options["ttl"])
	case "delete", "check":
		return pack(path, version)
	case "exists", "get", "children", "childNames":
		return pack(path, op.Has("watch"))
	case "set":
		return pack(path, op.Data, version)
	case "setACL":
		return pack(path, acl, version)
	case "getACL", "sync", "ephemerals", "descendants", "sasl":
		return pack(path)
	case "checkWatches", "removeWatches", "addWatch":
		return pack(path, flags)
	case "auth":
		return pack(int32(0), path, op.Data)
	case "reconfig":
		return pack("", "", "", int64(-1))
	case "setWatches": // since= counts back from the latest zxid.
		return pack(lastZxid-op.Options["since"], watchLists(view, op, "data", "exist", "child"))
	case "setWatches2":
		return pack(lastZxid-op.Options["since"], watchLists(view, op, "data", "exist", "child", "persistent", "recursive"))
	case "multi", "multiRead":
		var parts raw
		for _, part := range op.Parts {
			parts = append(parts, pack(opcodes[part.Verb], false, int32(-1), body(view, part, lastZxid))...)
		}
		return pack(parts, int32(-1), true, int32(-1))
	}
	return nil
}

func watchLists(view *script.View, op script.Op, kinds ...string) (lists raw) {
	for _, kind := range kinds {
		var paths []any
		for _, part := range op.Parts {
			if part.Verb == kind {
				paths = append(paths, view.Target(part))
			}
		}
		lists = append(lists, pack(int32(len(paths)), raw(pack(paths...)))...)
	}
	return lists
}

// reply is a frame being read.
type reply struct {
	*bytes.Buffer
	view  *script.View
	short bool
}

func next[T any](r *reply) (value T) {
	r.short = r.short || binary.Read(r, binary.BigEndian, &value) != nil
	return value
}

func (r *reply) buffer() []byte {
	n := int(next[int32](r))
	r.short = r.short || n > r.Len()
	if n < 0 {
		return nil
	}
	return append([]byte{}, r.Next(n)...)
}

func (r *reply) string() string { return string(r.buffer()) }

func (r *reply) path() string { return r.view.Path(r.string()) }

func (r *reply) stat() string { return r.view.Stat(new(next[zk.Stat](r))) }

func list[T any](r *reply, item func() T) (items []T) {
	for n := next[int32](r); n > 0 && !r.short; n-- {
		items = append(items, item())
	}
	return items
}

// body words the answer to a request, in one line and one more for each part.
func (r *reply) body(opcode int32) string {
	switch opcode {
	case 1:
		return " created " + r.path()
	case 15, 19, 21:
		return " created " + r.path() + " " + r.stat()
	case 3, 5, 7:
		return " " + r.stat()
	case 4:
		return " " + script.Data(r.buffer()) + " " + r.stat()
	case 6:
		acl := list(r, func() zk.ACL { return zk.ACL{Perms: next[int32](r), Scheme: r.string(), ID: r.string()} })
		return " " + script.ACL(acl) + " " + r.stat()
	case 8:
		return " " + script.Set(list(r, r.string))
	case 12:
		return " " + script.Set(list(r, r.string)) + " " + r.stat()
	case 9:
		return " " + r.path()
	case 102:
		return " " + script.Data(r.buffer())
	case 103:
		return " " + script.Set(list(r, r.path))
	case 104, 106, -1:
		return fmt.Sprint(" ", next[int32](r))
	case 107:
		return " " + script.Set(list(r, func() string { return r.string() + ":" + r.string() }))
	case 14, 22:
		return r.parts()
	}
	return ""
}

func (r *reply) parts() string {
	var text strings.Builder
	for !r.short {
		opcode, done, code := next[int32](r), next[bool](r), next[int32](r)
		if done && opcode == -1 && code == -1 {
			break
		}
		fmt.Fprintf(&text, "\n- %s op=%d%s", errorName(code), opcode, r.body(opcode))
	}
	return text.String()
}

// flaws is empty if the frame was exactly as long as its content.
func (r *reply) flaws() string {
	if r.short || r.Len() > 0 {
		return fmt.Sprintf(" (cut short: %v, surplus: %d)", r.short, r.Len())
	}
	return ""
}
