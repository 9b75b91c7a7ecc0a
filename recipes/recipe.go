package recipes

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Option configures a recipe.
type Option func(*recipe)

// WithACL sets the ACL of every node that a recipe makes, missing parents
// included: make shared parents first, with [CreatePath] and an ACL of their own.
// All who share a path need every permission but zk.PermAdmin.
//
// Without it, a node is open to all where the world may create, and elsewhere
// gets its parent's ACL. To read that whole, the client needs zk.PermAdmin.
func WithACL(acl []zk.ACL) Option {
	acl = append([]zk.ACL{}, acl...) // Not nil, so that an empty one is refused.
	return func(r *recipe) { r.acl = acl }
}

// WithData sets the data in a contender's node, for example its host's name.
// Others read it with Contenders. It applies to the locks and the semaphore.
func WithData(data []byte) Option {
	data = bytes.Clone(data)
	return func(r *recipe) { r.data = data }
}

// recipe is what every recipe is made from.
type recipe struct {
	client    zkclient.Client
	path      string
	acl       []zk.ACL // nil if nodes inherit theirs
	inherited *aclCache
	data      []byte
	invalid   error // what is wrong with the arguments
}

func newRecipe(c zkclient.Client, path string, opts []Option) recipe {
	r := recipe{client: c, path: path, inherited: new(aclCache)}
	for _, opt := range opts {
		opt(&r)
	}
	r.invalid = cmp.Or(checkOwnPath(path), checkData(r.data))
	if r.acl != nil {
		r.invalid = cmp.Or(r.invalid, checkACL(r.acl))
	}
	return r
}

// counting makes r invalid unless count is positive.
func (r recipe) counting(what string, count int) recipe {
	if count < 1 {
		r.invalid = fmt.Errorf("the %s must be at least 1, not %d", what, count)
	}
	return r
}

func (r *recipe) child(name string) string { return r.path + "/" + name }

// wrap says which call on which path failed, if one did.
func (r *recipe) wrap(call string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("recipes: %s %.200q: %w", call, r.path, err)
}
