package recipes

import (
	"fmt"
	"path"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// MaxDataSize is the most bytes that a recipe writes to one node. It leaves
// room for paths and ACLs in a request of the size that a server takes by default.
const MaxDataSize = 1_000_000

// A server hangs up on a request that is too long, which a client cannot tell
// from a failed link and so would send again for ever.
const (
	maxRequestSize = proto.MaxPacket
	maxPathSize    = 4096
	maxACLSize     = 4096
)

func checkSize(what string, size, limit int) error {
	if size > limit {
		return fmt.Errorf("%w: %s of %d bytes, where the limit is %d", ErrTooLarge, what, size, limit)
	}
	return nil
}

func checkData(data []byte) error { return checkSize("data", len(data), MaxDataSize) }

func checkACL(acl []zk.ACL) error {
	if len(acl) == 0 {
		return fmt.Errorf("%w: it is empty", zk.ErrInvalidACL)
	}
	return checkSize("an ACL", aclSize(acl), maxACLSize)
}

func aclSize(acl []zk.ACL) (size int) {
	for _, entry := range acl {
		size += 12 + len(entry.Scheme) + len(entry.ID)
	}
	return size
}

// storedACLSize allows for the identities that the server puts in place of an "auth" entry. They
// can make a transaction several times as long as its request, and too long for a follower to read.
func storedACLSize(acl []zk.ACL) int {
	const identities = 512
	size := aclSize(acl)
	for _, entry := range acl {
		if entry.Scheme == "auth" {
			size += identities
		}
	}
	return size
}

// checkPath applies the server's rules, which are stricter than go-zookeeper's.
func checkPath(p string) error {
	switch {
	case !path.IsAbs(p):
		return fmt.Errorf("%w: it must begin with a slash", zk.ErrInvalidPath)
	case path.Clean(p) != p:
		return fmt.Errorf(`%w: it has a part that is empty, "." or ".."`, zk.ErrInvalidPath)
	case strings.ContainsFunc(p, proto.ForbiddenInPath):
		return fmt.Errorf("%w: it has a character that ZooKeeper forbids", zk.ErrInvalidPath)
	}
	return checkSize("a path", len(p), maxPathSize)
}

// checkOwnPath is checkPath for a node that a recipe is to have to itself.
func checkOwnPath(p string) error {
	if p == "/" || p == "/zookeeper" {
		return fmt.Errorf("%w: that node is the server's own; use one of yours", zk.ErrInvalidPath)
	}
	return checkPath(p)
}
