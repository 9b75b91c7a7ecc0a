package proto

import "strconv"

// Op is an opcode.
type Op int32

// The opcodes. OpConnect stands for the handshake, which has none on the wire.
const (
	OpEvent                Op = 0
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
	OpError                Op = -1
	OpConnect              Op = -10
	OpClose                Op = -11
	// These stand for a request whose body could not be decoded.
	OpMalformed      Op = -1000
	OpMalformedWrite Op = -1001
)

var opNames = map[Op]string{
	OpEvent: "event", OpCreate: "create", OpDelete: "delete", OpExists: "exists", OpGetData: "get",
	OpSetData: "set", OpGetACL: "getACL", OpSetACL: "setACL", OpGetChildren: "children", OpSync: "sync",
	OpPing: "ping", OpGetChildren2: "children", OpCheck: "check", OpMulti: "multi", OpCreate2: "create",
	OpReconfig: "reconfig", OpCheckWatches: "checkWatches", OpRemoveWatches: "removeWatches",
	OpCreateContainer: "create", OpCreateTTL: "create", OpMultiRead: "multiRead", OpAuth: "auth",
	OpSetWatches: "setWatches", OpSASL: "sasl", OpGetEphemerals: "getEphemerals",
	OpGetAllChildrenNumber: "getAllChildrenNumber", OpSetWatches2: "setWatches", OpAddWatch: "addWatch",
	OpWhoAmI: "whoAmI", OpError: "error", OpConnect: "connect", OpClose: "close",
	OpMalformed: "malformed", OpMalformedWrite: "malformed",
}

// String gives one name to the variants of an operation.
func (op Op) String() string {
	if name, ok := opNames[op]; ok {
		return name
	}
	return "op" + strconv.Itoa(int(op))
}

// IsCreate reports whether op is one of the four creates.
func (op Op) IsCreate() bool {
	return op == OpCreate || op == OpCreate2 || op == OpCreateContainer || op == OpCreateTTL
}

// IsWrite reports whether op asks to change the tree.
func (op Op) IsWrite() bool {
	return op.IsCreate() || op == OpDelete || op == OpSetData || op == OpSetACL || op == OpMulti || op == OpCheck
}

// TakesZxid reports whether op goes through the leader, and uses up a zxid even if it fails.
func (op Op) TakesZxid() bool {
	return op.IsWrite() || op == OpClose || op == OpReconfig || op == OpMalformedWrite
}
