package transport

import (
	"cmp"
	"strings"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// chroot is the node that a client sees as its root.
type chroot string

// enter puts the chroot before each path of req.
func (c chroot) enter(req *proto.Request) {
	switch {
	case req.Op == proto.OpMulti:
		for i := range req.Ops {
			c.enter(&req.Ops[i])
		}
	case req.Path == "/" && !proto.IsSequential(req.Flags): // A sequence number would make a sibling of the chroot.
		req.Path = string(c)
	case strings.HasPrefix(req.Path, "/"): // Any other is left for the server to refuse.
		req.Path = string(c) + req.Path
	}
}

// strip takes the chroot off a path from the server.
func (c chroot) strip(path string) string {
	return cmp.Or(strings.TrimPrefix(path, string(c)), "/")
}
