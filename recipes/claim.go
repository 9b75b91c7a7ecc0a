package recipes

import (
	"cmp"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

const (
	holderName  = "holder"
	tokenPrefix = "token-"
)

var tokenPattern = regexp.MustCompile("^" + tokenPrefix + "[0-9a-f]{32}$")

func isClaim(name string) bool { return name == holderName || strings.HasPrefix(name, tokenPrefix) }

// errNewerThanListing is for a claimed node that was made after the listing that named it.
var errNewerThanListing = errors.New("the node is newer than its listing")

// claim is one contender's attempts to make the holder node under a path.
//
// A call can run under a later session, when that fixed name is somebody
// else's. So the node is made together with a token, whose name is unique, and
// is deleted and relied on only together with that.
type claim struct {
	*recipe
	id         string // names the token and fills the holder node; empty if neither can exist
	unsure     bool   // they may have been made without a reply
	guessedACL aclGuess

	holder  watch // set when try succeeds
	guarded bool  // removeHolder may have left its guard node

	listedAt      int64  // if not zero, the highest czxid that the node may have
	czxid         int64  // its own
	content       []byte // the data of the node that is claimed
	claimedBefore bool

	meanwhile     func(link) // if set, reads in the round trip that confirms the claim
	alsoOnClaim   []any      // operations that apply with the claim, or fail it with a riderError
	alsoOnRelease []any      // and with its release, if they can
}

func (c *claim) token() string { return c.child(tokenPrefix + c.id) }

// try returns a hold, whose monitor the caller starts, or [ErrLocked], or
// zk.ErrNoNode if the path is missing.
func (c *claim) try(l link) (*Hold, error) {
	if err := c.createNodes(l); err != nil {
		return nil, err
	}
	var (
		stat         *zk.Stat
		err, readErr error
	)
	readNode := func() { c.content, stat, readErr = l.Get(c.path) }
	readRest := readNode
	if c.meanwhile != nil {
		readRest = func() { together(c.client, readNode, func() { c.meanwhile(l) }) }
	}
	aclErr := c.guessedACL.correct(c.recipe, l, func() {
		together(c.client, func() { c.holder, err = l.watchNode(c.child(holderName)) }, readRest)
	}, holderName, tokenPrefix+c.id)
	if errors.Is(aclErr, errWrongACL) {
		return nil, cmp.Or(c.discard(l), errAgain)
	}
	if err := cmp.Or(aclErr, err, ignore(readErr, zk.ErrNoNode)); err != nil {
		return nil, err
	}
	c.guessedACL = nil
	if readErr != nil || string(c.holder.data) != c.id || c.holder.stat.EphemeralOwner != c.client.SessionID() {
		return nil, cmp.Or(c.discard(l), errAgain)
	}
	c.czxid, c.claimedBefore = stat.Czxid, stat.Cversion > stat.NumChildren
	if c.listedAt != 0 && c.czxid > c.listedAt {
		return nil, cmp.Or(c.discard(l), errNewerThanListing)
	}
	if stat.NumChildren > 2 {
		if err := c.revokeOthers(l); err != nil {
			return nil, err
		}
	}
	lease, err := openLease(c.recipe, l, c.holder.stat.EphemeralOwner)
	if err != nil {
		return nil, err
	}
	if c.holder.fired() {
		lease.cancel()
		return nil, errAgain
	}
	nodes := []string{c.token(), c.holder.path}
	return &Hold{recipe: c.recipe, lease: lease, fence: c.holder.stat.Czxid, nodes: nodes, deleteNodes: c.deleteNodes}, nil
}

// createNodes makes the two nodes, unless an earlier attempt may have.
func (c *claim) createNodes(l link) error {
	if c.unsure {
		err := l.catchUp()
		c.unsure = err != nil
		return err
	}
	if c.id != "" {
		return nil
	}
	c.id = c.client.UniqueID()
	var err error
	c.guessedACL, err = createWithGuess(c.recipe, l, func(acl []zk.ACL) error {
		err := multiWithRiders(l, []any{
			createOp(c.child(holderName), []byte(c.id), zk.FlagEphemeral, acl),
			createOp(c.token(), c.contenderData(), zk.FlagEphemeral, acl),
		}, c.alsoOnClaim)
		c.unsure = l.inDoubt(err)
		return err
	})
	if err == nil || c.unsure {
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
	if err != nil {
		return err
	}
	if err := checkNoForeign(l, c.path, names, isClaim); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if other := c.child(name); tokenPattern.MatchString(name) && other != c.token() {
			if _, err := l.Multi(existsOp(c.token()), deleteOp(other)); ignore(err, zk.ErrNoNode) != nil {
				return err
			}
		}
	}
	return nil
}

// deleteNodes removes c's nodes, and returns zk.ErrNoNode if either was gone.
func (c *claim) deleteNodes(l link) error {
	holder := c.child(holderName)
	gone := multiWithOptional(l, []any{deleteOp(c.token()), deleteOp(holder)}, c.alsoOnRelease)
	gone = l.unlessGone(gone, c.token())
	if !errors.Is(gone, zk.ErrNoNode) {
		return gone
	}
	// If one was deleted by hand, the other is left.
	if err := c.removeHolder(l); err != nil {
		return err
	}
	return cmp.Or(l.remove(c.token()), gone)
}

// removeHolder deletes the holder node if it is c's. A guard stands in for the
// token: it is made before the look, and goes with the session.
func (c *claim) removeHolder(l link) error {
	holder, guard := c.child(holderName), c.token()+"-guard"
	isOwn := func() (bool, error) {
		id, _, err := l.Get(holder)
		return string(id) == c.id, ignore(err, zk.ErrNoNode)
	}
	if own, err := isOwn(); err != nil || !own && !c.guarded {
		return err
	}
	acl, err := c.acl.recent(l, c.path)
	if err != nil {
		return ignore(err, zk.ErrNoNode)
	}
	c.guarded = true
	if _, err := l.Create(guard, nil, zk.FlagEphemeral, acl); ignore(err, zk.ErrNodeExists) != nil {
		return ignore(err, zk.ErrNoNode)
	}
	own, err := isOwn()
	if own {
		_, err = l.Multi(existsOp(guard), deleteOp(holder))
	}
	if ignore(err, zk.ErrNoNode) != nil {
		return err
	}
	return l.remove(guard)
}

// discard removes c's nodes, if it has any.
func (c *claim) discard(l link) error {
	if c.id == "" {
		return nil
	}
	err := ignore(c.deleteNodes(l), zk.ErrNoNode)
	if err == nil {
		c.id = ""
		c.unsure, c.guarded = false, false
	}
	return err
}
