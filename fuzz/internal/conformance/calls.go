package conformance

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/testkit/script"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// call makes one call, and words all that it returned, beside an error too.
func (p *player) call(c zkclient.Conn, a *actor, op script.Op) (answer []string, err error) {
	var (
		path, version, flags = p.view.Target(op), op.Int32("version"), op.Int32("flags")
		acl                  = withCleaner(op.ACL)
		result, created      string
		stat                 *zk.Stat
		watch                <-chan zk.Event
	)
	switch op.Verb {
	case "create":
		created, err = c.Create(path, op.Data, flags, acl)
	case "createContainer":
		created, err = c.CreateContainer(path, op.Data, flags, acl)
	case "createTTL":
		created, err = c.CreateTTL(path, op.Data, flags, acl, time.Duration(op.Options["ttl"])*time.Millisecond)
	case "createProtected":
		created, err = c.CreateProtectedEphemeralSequential(path, op.Data, acl)
	case "delete":
		err = c.Delete(path, version)
	case "set":
		stat, err = c.Set(path, op.Data, version)
	case "setACL":
		stat, err = c.SetACL(path, acl, version)
	case "get":
		result, stat, watch, err = read(op, path, c.Get, c.GetW, script.Data)
	case "exists":
		result, stat, watch, err = read(op, path, c.Exists, c.ExistsW, strconv.FormatBool)
	case "children":
		result, stat, watch, err = read(op, path, c.Children, c.ChildrenW, childNames)
	case "getACL":
		acl, stat, err = c.GetACL(path)
		result = script.ACL(caseEntries(acl))
	case "sync":
		result, err = c.Sync(path)
		result = p.view.Path(result)
	case "auth":
		err = c.AddAuth(op.Path, op.Data)
	case "multi":
		answer, err = p.multi(c, op.Parts)
	default:
		return nil, fmt.Errorf("there is no verb %q", op.Verb)
	}
	if zkclient.LinkFailed(err) || errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) {
		return nil, err
	}
	if watch != nil {
		a.watches = append(a.watches, watch)
	}
	return append([]string{p.result(err, result, created, stat)}, answer...), nil
}

func read[T any](op script.Op, path string,
	plain func(string) (T, *zk.Stat, error), watching func(string) (T, *zk.Stat, <-chan zk.Event, error), format func(T) string,
) (string, *zk.Stat, <-chan zk.Event, error) {
	if op.Has("watch") {
		value, stat, watch, err := watching(path)
		return format(value), stat, watch, err
	}
	value, stat, err := plain(path)
	return format(value), stat, nil, err
}

func (p *player) multi(c zkclient.Conn, parts []script.Op) (results []string, err error) {
	requests := make([]any, len(parts))
	for i, op := range parts {
		switch path, version := p.view.Target(op), op.Int32("version"); op.Verb {
		case "create":
			requests[i] = &zk.CreateRequest{Path: path, Data: op.Data, Acl: withCleaner(op.ACL), Flags: op.Int32("flags")}
		case "set":
			requests[i] = &zk.SetDataRequest{Path: path, Data: op.Data, Version: version}
		case "delete":
			requests[i] = &zk.DeleteRequest{Path: path, Version: version}
		case "check":
			requests[i] = &zk.CheckVersionRequest{Path: path, Version: version}
		}
	}
	responses, err := c.Multi(requests...)
	for _, r := range responses {
		results = append(results, "- "+p.result(r.Error, "", r.String, r.Stat))
	}
	return results, err
}

func (p *player) result(err error, value, created string, stat *zk.Stat) string {
	text := outcome(err)
	if value != "" {
		text += " " + value
	}
	if created != "" {
		text += " created " + withoutID(p.view.Path(created))
	}
	if stat != nil {
		text += " " + p.view.Stat(stat)
	}
	return text
}

var protectedID = regexp.MustCompile(`_c_[0-9a-f]{32}`)

func withoutID(name string) string { return protectedID.ReplaceAllString(name, "_c_ID") }

func childNames(names []string) string {
	for i, name := range names {
		names[i] = withoutID(name)
	}
	return script.Set(names)
}

// errorNames goes by identity, since much code compares these errors with ==.
var errorNames = map[error]string{
	nil: "ok", zk.ErrNoNode: "NoNode", zk.ErrNoAuth: "NoAuth", zk.ErrBadVersion: "BadVersion",
	zk.ErrNodeExists: "NodeExists", zk.ErrNotEmpty: "NotEmpty", zk.ErrInvalidACL: "InvalidACL",
	zk.ErrNoChildrenForEphemerals: "NoChildrenForEphemerals", zk.ErrBadArguments: "BadArguments",
	zk.ErrInvalidPath: "InvalidPath", zk.ErrAuthFailed: "AuthFailed", zk.ErrAPIError: "APIError",
	zk.ErrClosing: "Closing", zk.ErrSessionExpired: "SessionExpired",
}

func outcome(err error) string {
	if name, ok := errorNames[err]; ok {
		return name
	}
	if code, ok := proto.CodeOf(err); ok && errorNames[code.Err()] == "" { // A copy of a named error must show.
		return code.String()
	}
	return strconv.Quote(err.Error())
}
