package zkmem

import (
	"context"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Omission is something that [Capture] did not copy as it is.
type Omission struct {
	Path   string
	Reason string
	// Expected is true for a node that is ephemeral or went meanwhile: no
	// credentials or other server would have helped.
	Expected bool
}

func (o Omission) String() string { return describe.Path(o.Path) + ": " + o.Reason }

// Capture copies the node top and all below it from any ZooKeeper, reading
// only. Paths are taken to be under chroot, which may be empty, within c's own.
//
// Nodes are read one by one, so a tree that changes meanwhile is not caught at
// one moment. No client can tell containers and TTL nodes from persistent
// ones, and so they become persistent.
func Capture(ctx context.Context, c zkclient.Client, chroot, top string) (*Snapshot, []Omission, error) {
	image, omissions, err := captureTree(ctx, c, chroot, top)
	if err != nil {
		return nil, nil, err
	}
	return &Snapshot{image: image}, omissions, nil
}
