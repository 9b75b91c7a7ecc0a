package proto

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

// Code is the error field of a reply.
type Code int32

// The codes of ZooKeeper 3.9, and two that only its C client and go-zookeeper have.
const (
	OK                      Code = 0
	SystemError             Code = -1
	RuntimeInconsistency    Code = -2
	DataInconsistency       Code = -3
	ConnectionLoss          Code = -4
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	OperationTimeout        Code = -7
	BadArguments            Code = -8
	UnknownSession          Code = -12
	NewConfigNoQuorum       Code = -13
	ReconfigInProgress      Code = -14
	APIError                Code = -100
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidCallback         Code = -113
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	Closing                 Code = -116
	Nothing                 Code = -117
	SessionMoved            Code = -118
	NotReadOnly             Code = -119
	EphemeralOnLocalSession Code = -120
	NoWatcher               Code = -121
	RequestTimeout          Code = -122
	ReconfigDisabled        Code = -123
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
	Throttled               Code = -127
)

// Trouble is what an error means for a client that would make the call again.
type Trouble uint8

const (
	// Lasting is the server's verdict on what was asked, or an error that never came from a server.
	Lasting Trouble = iota
	// Busy passes by itself, and the call was not applied.
	Busy
	// Interrupted passes by itself, and the call may have been applied. The connection may well be up.
	Interrupted
	// Disconnected passes with the next connection, and the call may have been applied.
	Disconnected
)

type codeInfo struct {
	name    string
	trouble Trouble
	err     error  // go-zookeeper's value for the code
	text    string // where it has none
}

var codes = map[Code]codeInfo{
	OK:                      {name: "ok"},
	SystemError:             {name: "SystemError", text: "the server has failed"},
	RuntimeInconsistency:    {name: "RuntimeInconsistency", text: "an earlier operation of the multi has failed"},
	DataInconsistency:       {name: "DataInconsistency", text: "the server's data is inconsistent"},
	ConnectionLoss:          {name: "ConnectionLoss", trouble: Interrupted, text: "a connection beyond the server was lost"},
	MarshallingError:        {name: "MarshallingError", text: "the server cannot decode or serve the request"},
	Unimplemented:           {name: "Unimplemented", text: "the server lacks the operation, or has it turned off"},
	OperationTimeout:        {name: "OperationTimeout", trouble: Interrupted, text: "the operation has timed out"},
	BadArguments:            {name: "BadArguments", err: zk.ErrBadArguments},
	UnknownSession:          {name: "UnknownSession", trouble: Interrupted, text: "the leader no longer knows the session"},
	NewConfigNoQuorum:       {name: "NewConfigNoQuorum", text: "the new configuration has no quorum"},
	ReconfigInProgress:      {name: "ReconfigInProgress", trouble: Busy, text: "another reconfiguration is under way"},
	APIError:                {name: "APIError", err: zk.ErrAPIError},
	NoNode:                  {name: "NoNode", err: zk.ErrNoNode},
	NoAuth:                  {name: "NoAuth", err: zk.ErrNoAuth},
	BadVersion:              {name: "BadVersion", err: zk.ErrBadVersion},
	NoChildrenForEphemerals: {name: "NoChildrenForEphemerals", err: zk.ErrNoChildrenForEphemerals},
	NodeExists:              {name: "NodeExists", err: zk.ErrNodeExists},
	NotEmpty:                {name: "NotEmpty", err: zk.ErrNotEmpty},
	SessionExpired:          {name: "SessionExpired", trouble: Interrupted, err: zk.ErrSessionExpired},
	InvalidCallback:         {name: "InvalidCallback", text: "the callback is invalid"},
	InvalidACL:              {name: "InvalidACL", err: zk.ErrInvalidACL},
	AuthFailed:              {name: "AuthFailed", err: zk.ErrAuthFailed},
	Closing:                 {name: "Closing", trouble: Disconnected, err: zk.ErrClosing},
	Nothing:                 {name: "Nothing", err: zk.ErrNothing},
	SessionMoved:            {name: "SessionMoved", trouble: Interrupted, err: zk.ErrSessionMoved},
	NotReadOnly:             {name: "NotReadOnly", trouble: Busy, text: "the server has no quorum, and only reads"},
	EphemeralOnLocalSession: {name: "EphemeralOnLocalSession", text: "a local session cannot have an ephemeral node"},
	NoWatcher:               {name: "NoWatcher", text: "there is no such watch"},
	RequestTimeout:          {name: "RequestTimeout", trouble: Interrupted, text: "the request has timed out"},
	ReconfigDisabled:        {name: "ReconfigDisabled", err: zk.ErrReconfigDisabled},
	AuthRequired:            {name: "AuthRequired", text: "the server requires credentials"},
	QuotaExceeded:           {name: "QuotaExceeded", text: "a quota is exceeded"},
	Throttled:               {name: "Throttled", trouble: Busy, text: "the server is overloaded, and has not applied the request"},
}

// stockErrors has go-zookeeper's values, for a search that is quicker than one through codes.
var stockErrors = func() (all []stockError) {
	for code, known := range codes {
		if known.err != nil {
			all = append(all, stockError{known.err, code})
		}
	}
	return all
}()

type stockError struct {
	err  error
	code Code
}

func (c Code) String() string {
	if known, ok := codes[c]; ok {
		return known.name
	}
	return fmt.Sprintf("error %d", int32(c))
}

// Err is the error for c: go-zookeeper's, where that has a value for it.
func (c Code) Err() error {
	if c == OK {
		return nil
	}
	if err := codes[c].err; err != nil {
		return err
	}
	return codeError(c)
}

// ErrorsByName has the error of each code, under ZooKeeper's name for it.
func ErrorsByName() map[string]error {
	errs := make(map[string]error)
	for code, known := range codes {
		if code != OK {
			errs[known.name] = code.Err()
		}
	}
	return errs
}

// codeError is a code that go-zookeeper has no value for.
type codeError Code

func (e codeError) Error() string {
	known, ok := codes[Code(e)]
	if !ok {
		return unnamedPrefix + strconv.Itoa(int(e))
	}
	return fmt.Sprintf("zk: %s (%s, %d)", known.text, known.name, int32(e))
}

const unnamedPrefix = "unknown error: "

// Named replaces the error that go-zookeeper makes for a code that it has no value for.
func Named(err error) error {
	if err == nil {
		return nil
	}
	digits, unnamed := strings.CutPrefix(err.Error(), unnamedPrefix)
	if !unnamed {
		return err
	}
	code, parseErr := strconv.ParseInt(digits, 10, 32)
	if parseErr != nil {
		return err
	}
	return codeError(code)
}

// CodeOf is the code behind err, if there is one.
func CodeOf(err error) (Code, bool) {
	if err == nil {
		return OK, false
	}
	if named, ok := errors.AsType[codeError](Named(err)); ok {
		return Code(named), true
	}
	for _, stock := range stockErrors {
		if errors.Is(err, stock.err) {
			return stock.code, true
		}
	}
	return OK, false
}

// TroubleOf is the one place that says which errors pass by themselves.
func TroubleOf(err error) Trouble {
	if errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) {
		return Disconnected
	}
	code, _ := CodeOf(err)
	return codes[code].trouble
}
