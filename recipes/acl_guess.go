package recipes

import (
	"cmp"
	"errors"
	"slices"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
)

// errWrongACL is for a node whose guessed ACL may not be corrected, so that it must be made again.
var errWrongACL = errors.New("the node has the wrong ACL")

// aclGuess is the ACL with which a contender made its nodes, so as not to wait
// a round trip for the right one. It is nil if there is nothing to correct.
type aclGuess []zk.ACL

// createWithGuess calls create for nodes under r's path. If it can guess their ACL it reads
// that meanwhile, and the caller must then correct the guess. Otherwise it reads first.
func createWithGuess(r *recipe, l link, create func(acl []zk.ACL) error) (aclGuess, error) {
	acl := r.acl.known(l, r.path)
	if acl != nil && !r.acl.mayChange(l) {
		return nil, create(acl)
	}
	if acl == nil {
		acl = r.memo().ACLs.Last(r.path)
	}
	if acl == nil && l.anonymous { // Only an ip entry can make this wrong.
		acl = openACL
	}
	if acl == nil {
		acl, err := readACLForGuesses(r, l)
		if err != nil {
			return nil, err
		}
		return nil, create(acl)
	}
	var isMissing atomic.Bool // A fake makes one call after the other, and so can spare a read that must fail.
	return acl, overlap(r.client, func() error {
		err := create(acl)
		isMissing.Store(errors.Is(err, zk.ErrNoNode))
		return err
	}, func() error {
		if !isMissing.Load() {
			_, _ = readACLForGuesses(r, l) // correct reports its error.
		}
		return nil
	})
}

// readACLForGuesses reads the ACL for new nodes under r's path, and tells the client's other recipes.
func readACLForGuesses(r *recipe, l link) ([]zk.ACL, error) {
	acl, err := r.acl.current(l, r.path)
	if err == nil {
		r.memo().ACLs.Note(r.path, acl)
	}
	return acl, err
}

// correct sets the ACL of the named children if g was wrong, in the same round
// trip as the calls of meanwhile. After errWrongACL the caller must discard them.
func (g aclGuess) correct(r *recipe, l link, meanwhile func(), names ...string) error {
	if g == nil || len(names) == 0 {
		meanwhile()
		return nil
	}
	acl, err := r.acl.recent(l, r.path)
	if ignore(err, zk.ErrNoNode) != nil {
		return err
	}
	if err != nil || slices.Equal(acl, g) {
		meanwhile()
		return nil
	}
	var restErr error
	together(r.client,
		func() { _, err = l.SetACL(r.child(names[0]), acl, -1) },
		func() { restErr = g.correct(r, l, meanwhile, names[1:]...) })
	if errors.Is(err, zk.ErrNoAuth) {
		return errWrongACL
	}
	return cmp.Or(ignore(err, zk.ErrNoNode), restErr)
}
