package sweep

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/server"
)

// Effects are those that a sweep tries.
var Effects = []server.Effect{server.LoseRequest, server.LoseReply, server.ExpireSession}

// ParseEffect reads the name of one of Effects.
func ParseEffect(word string) (server.Effect, error) {
	index := slices.IndexFunc(Effects, func(e server.Effect) bool { return server.Word(e) == word })
	if index < 0 {
		return 0, fmt.Errorf("%q is none of lose-request, lose-reply and expire", word)
	}
	return Effects[index], nil
}

// Fault is an effect on the nth request that a site covers, counting over all clients from 1.
type Fault struct {
	Effect server.Effect
	site   site
	nth    int
}

// String gives the form that ParseFault reads: "lose-reply:2:set:/counter".
func (f Fault) String() string {
	text := fmt.Sprintf("%s:%d:%s", server.Word(f.Effect), f.nth, f.site.op)
	if f.site.path != "" {
		text += ":" + f.site.path
	}
	return text
}

// MarshalText is String.
func (f Fault) MarshalText() ([]byte, error) { return []byte(f.String()), nil }

// Describe gives f in words.
func (f Fault) Describe() string {
	request := fmt.Sprintf("%s number %d", f.site.op, f.nth)
	if f.site.path != "" {
		request += " on " + describe.Path(f.site.path)
	}
	return map[server.Effect]string{
		server.LoseRequest: "lose ", server.LoseReply: "lose the reply to ", server.ExpireSession: "expire the session at ",
	}[f.Effect] + request
}

// ParseFault reads EFFECT:N:OP[:PATH]. In a name with no star, numbers and ids become stars.
func ParseFault(text string) (f Fault, err error) {
	fields := append(strings.SplitN(text, ":", 4), "")
	if len(fields) < 4 {
		return f, fmt.Errorf("%q is not of the form EFFECT:N:OP[:PATH], such as lose-reply:1:set:/counter", text)
	}
	if f.Effect, err = ParseEffect(fields[0]); err != nil {
		return f, err
	}
	f.nth, err = strconv.Atoi(fields[1])
	if err != nil || f.nth < 1 {
		return f, fmt.Errorf("requests count from 1, so none is number %q", fields[1])
	}
	f.site = site{server.Op(fields[2]), mapNames(fields[3], func(name string) string {
		if strings.Contains(name, anyName) {
			return name
		}
		return form.Of(name)
	})}
	if err := server.CheckOp(f.site.op); err != nil {
		return f, err
	}
	if server.HasPath(f.site.op) && !strings.HasPrefix(f.site.path, "/") {
		return f, fmt.Errorf("%q needs a path that starts with a slash", text)
	}
	return f, nil
}

// Inject has srv apply f.
func (f Fault) Inject(srv *server.Server) *server.Injection {
	return srv.Injector().InjectWhere(f.Effect, f.nth-1, func(req *proto.Request) bool { return f.site.covers(siteOf(req)) })
}
