package proto

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"
)

// Code is the error field of a reply.
type Code int32

// The codes that a server sends.
const (
	OK                      Code = 0
	RuntimeInconsistency    Code = -2
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	BadArguments            Code = -8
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
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	Closing                 Code = -116
	Nothing                 Code = -117
	SessionMoved            Code = -118
	NotReadOnly             Code = -119
	NoWatcher               Code = -121
	ReconfigDisabled        Code = -123
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
)

var codes = map[Code]struct {
	name string
	err  error // nil where go-zookeeper has no value for the code
}{
	OK:                      {name: "ok"},
	RuntimeInconsistency:    {name: "RuntimeInconsistency"},
	MarshallingError:        {name: "MarshallingError"},
	Unimplemented:           {name: "Unimplemented"},
	BadArguments:            {"BadArguments", zk.ErrBadArguments},
	APIError:                {"APIError", zk.ErrAPIError},
	NoNode:                  {"NoNode", zk.ErrNoNode},
	NoAuth:                  {"NoAuth", zk.ErrNoAuth},
	BadVersion:              {"BadVersion", zk.ErrBadVersion},
	NoChildrenForEphemerals: {"NoChildrenForEphemerals", zk.ErrNoChildrenForEphemerals},
	NodeExists:              {"NodeExists", zk.ErrNodeExists},
	NotEmpty:                {"NotEmpty", zk.ErrNotEmpty},
	SessionExpired:          {"SessionExpired", zk.ErrSessionExpired},
	InvalidACL:              {"InvalidACL", zk.ErrInvalidACL},
	AuthFailed:              {"AuthFailed", zk.ErrAuthFailed},
	Closing:                 {"Closing", zk.ErrClosing},
	Nothing:                 {"Nothing", zk.ErrNothing},
	SessionMoved:            {"SessionMoved", zk.ErrSessionMoved},
	NotReadOnly:             {name: "NotReadOnly"},
	NoWatcher:               {name: "NoWatcher"},
	ReconfigDisabled:        {"ReconfigDisabled", zk.ErrReconfigDisabled},
	NewConfigNoQuorum:       {name: "NewConfigNoQuorum"},
	ReconfigInProgress:      {name: "ReconfigInProgress"},
	AuthRequired:            {name: "AuthRequired"},
	QuotaExceeded:           {name: "QuotaExceeded"},
}

func (c Code) String() string {
	if known, ok := codes[c]; ok {
		return known.name
	}
	return fmt.Sprintf("error %d", int32(c))
}

// Err is the error that go-zookeeper returns for c.
func (c Code) Err() error {
	if c == OK {
		return nil
	}
	if err := codes[c].err; err != nil {
		return err
	}
	return unknownError(c)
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

// unknownError reads as go-zookeeper's error for a code that it has no value for.
type unknownError Code

func (e unknownError) Error() string { return fmt.Sprintf("unknown error: %d", int32(e)) }

// CodeOf is the code for which go-zookeeper returns err, if there is one.
func CodeOf(err error) (Code, bool) {
	if unknown, ok := errors.AsType[unknownError](err); ok {
		return Code(unknown), true
	}
	for code, known := range codes {
		if known.err != nil && errors.Is(err, known.err) {
			return code, true
		}
	}
	return OK, false
}
