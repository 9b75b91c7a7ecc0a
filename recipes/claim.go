package recipes

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

const (
	holderName  = "holder"
	tokenPrefix = "token-"
)

// claim is one contender's attempts to make the holder node under a path.
//
// A call can run under a later session, when that fixed name is somebody
// else's. So the node is made together with a token, whose name is unique, and
// is deleted and relied on only together with that.
type claim struct {
	*recipe
	id     string // names the token and fills the holder node; empty if neither can exist
	unsure bool   // they may have been made without a reply

	holder  watch  // set when try succeeds
	content []byte // the data of the node that is claimed
}

func (c *claim) token() string { return c.child(tokenPrefix + c.id) }

// try returns a hold, whose guard the caller starts, or [ErrLocked], or
// zk.ErrNoNode if the path is missing.
func (c *claim) try(l link) (*Hold, error) {
	if err := c.stake(l); err != nil {
		return nil, err
	}
	var (
		stat         *zk.Stat
		err, readErr error
	)
	c.client.Overlap(
		func() { c.holder, err = l.watchNode(c.child(holderName)) },
		func() { c.content, stat, readErr = l.Get(c.path) })
	if err := cmp.Or(err, ignore(readErr, zk.ErrNoNode)); err != nil {
		return nil, err
	}
	if readErr != nil || string(c.holder.data) != c.id || c.holder.stat.EphemeralOwner != c.client.SessionID() {
		return nil, cmp.Or(c.discard(l), errAgain)
	}
	if stat.NumChildren > 2 {
		if err := c.revokeOthers(l); err != nil {
			return nil, err
		}
	}
	lease, err := c.openLease(l, c.holder.stat.EphemeralOwner)
	if err != nil {
		return nil, err
	}
	if c.holder.fired() {
		lease.drop()
		return nil, errAgain
	}
	nodes := []string{c.token(), c.holder.path}
	return &Hold{recipe: c.recipe, lease: lease, fence: c.holder.stat.Czxid, nodes: nodes, vacate: c.vacate}, nil
}

// stake makes the two nodes, unless an earlier attempt may have.
func (c *claim) stake(l link) error {
	if c.unsure {
		err := l.catchUp()
		c.unsure = err != nil
		return err
	}
	if c.id != "" {
		return nil
	}
	c.id = c.client.UniqueID()
	_, err := l.Multi(
		c.createOp(c.child(holderName), []byte(c.id), zk.FlagEphemeral),
		c.createOp(c.token(), c.data, zk.FlagEphemeral))
	if c.unsure = l.inDoubt(err); err == nil || c.unsure {
		return err
	}
	c.id = ""
	if errors.Is(err, zk.ErrNodeExists) {
		return ErrLocked
	}
	return err
}

// revokeOthers deletes the token of an earlier holder whose node was deleted by
// hand. With it, that holder could release this claim or write past it.
func (c *claim) revokeOthers(l link) error {
	names, err := l.list(c.path)
	slices.Sort(names)
	for _, name := range names {
		if other := c.child(name); strings.HasPrefix(name, tokenPrefix) && other != c.token() {
			if _, err := l.Multi(existsOp(c.token()), deleteOp(other)); ignore(err, zk.ErrNoNode) != nil {
				return err
			}
		}
	}
	return err
}

// vacate removes c's nodes, and returns zk.ErrNoNode if either was gone.
func (c *claim) vacate(l link) error {
	holder := c.child(holderName)
	_, gone := l.Multi(deleteOp(c.token()), deleteOp(holder))
	if !errors.Is(gone, zk.ErrNoNode) {
		return gone
	}
	// If one was deleted by hand, the other is left.
	id, _, err := l.Get(holder)
	if ignore(err, zk.ErrNoNode) != nil {
		return err
	}
	left := c.token()
	if string(id) == c.id {
		left = holder
	}
	return cmp.Or(l.remove(left), gone)
}

// discard removes c's nodes, if it has any.
func (c *claim) discard(l link) error {
	if c.id == "" {
		return nil
	}
	err := ignore(c.vacate(l), zk.ErrNoNode)
	if err == nil {
		c.id, c.unsure = "", false
	}
	return err
}
