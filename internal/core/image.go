package core

import "time"

// Image is a tree with no ephemeral node, and a zxid that none in it exceeds.
type Image struct {
	Tree   *Tree
	Zxid   int64
	Millis int64 // when it was made, by its tree's clock
}

// Image copies the tree. Only its ephemeral nodes, which are left out, cost time.
func (cl *Cluster) Image(now time.Duration) Image {
	image := Image{cl.tree.Clone(), cl.zxid, cl.millis(now) + cl.tree.skew}
	image.Tree.dropEphemerals(cl.zxid)
	return image
}

// Reset drops every connection, forgets every session, and takes over the
// image's tree. The zxid goes back to the image's only if rewind is set.
func (cl *Cluster) Reset(image Image, rewind bool, now time.Duration) {
	for i := range cl.members {
		cl.dropClients(&cl.members[i])
	}
	for _, s := range cl.sessions {
		cl.Pin(s)
		s.ended = true
	}
	clear(cl.sessions)
	if rewind {
		cl.zxid = 0
	}
	cl.tree, cl.zxid = image.Tree, max(cl.zxid, image.Zxid)
	cl.tree.skew = image.Millis - cl.millis(now)
	if len(cl.tree.Get(configPath).Data) > 0 { // It lists another ensemble's members.
		cl.tree.Put(*NewTree().Get(configPath))
	}
	if len(cl.members) > 1 {
		cl.zxid = max(cl.zxid, 1<<32)
		cl.publishConfig()
	}
	cl.planReaping(cl.millis(now))
}

// SetSequence sets the suffix that path's next sequential child gets, and
// reports whether path exists.
func (cl *Cluster) SetSequence(path string, next int32, now time.Duration) bool {
	n := cl.tree.Get(path)
	if n != nil {
		cl.tree.update(n, func(n *Node) { n.Sequence = next })
		cl.planReaping(cl.millis(now))
	}
	return n != nil
}
