package recipes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// checkNoForeign fails if a child of dir contends by other rules, as a
// candidate of Curator's LeaderLatch does: neither side would wait for the other.
// That is an ephemeral node, named like a contender, for which isPeer is false.
// One that may not be read is taken to be ephemeral.
func checkNoForeign(l link, dir string, names []string, isPeer func(name string) bool) error {
	if slices.Contains(names, curatorLeases) {
		leases, err := l.list(dir + "/" + curatorLeases)
		if err := checkNoLease(dir, leases, err); err != nil {
			return err
		}
	}
	var suspects []string
	for _, name := range names {
		if !isPeer(name) && (namedLikeContender(name) || namedLikeKazooLease(name)) {
			suspects = append(suspects, name)
		}
	}
	slices.Sort(suspects)
	for _, name := range suspects {
		found, stat, err := l.Exists(dir + "/" + name)
		hidden := errors.Is(err, zk.ErrNoAuth)
		if err != nil && !hidden {
			return err
		}
		if !hidden && (!found || stat.EphemeralOwner == 0) {
			continue
		}
		data, parent, err := l.Get(dir)
		if err != nil {
			return ignore(err, zk.ErrNoNode)
		}
		_, number, _ := splitSequence(name)
		contends := number < childrenEverMade(parent) // Else it only ends in digits.
		if namedLikeKazooLease(name) {
			permits, _ := parseCount(data)
			contends = permits > 0
		}
		if contends {
			return foreignNode(dir + "/" + name)
		}
	}
	return nil
}

func foreignNode(node string) error { return fmt.Errorf("%w: %.200q", ErrForeignNode, node) }

// curatorLeases is the child under which Curator's semaphores keep their holders.
const curatorLeases = "leases"

// checkNoLease is given the outcome of listing that child.
func checkNoLease(dir string, names []string, listErr error) error {
	slices.Sort(names)
	for _, name := range names {
		if stem, _, ok := splitSequence(name); ok && strings.HasSuffix(stem, "lease-") {
			return foreignNode(dir + "/" + curatorLeases + "/" + name)
		}
	}
	return ignore(listErr, zk.ErrNoAuth)
}

// namedLikeKazooLease is true of a holder of kazoo's Semaphore, whose parent has the number of permits.
func namedLikeKazooLease(name string) bool {
	return len(name) == 32 && strings.Trim(name, "0123456789abcdef") == ""
}

func namedLikeContender(name string) bool {
	_, _, sequential := splitSequence(name)
	hasID := strings.HasPrefix(name, receiptPrefix) || strings.HasPrefix(name, tokenPrefix) || isPin(name) // An id can end in ten digits.
	return sequential && !hasID && !strings.Contains(name, memberMarker) || name == holderName
}

func isContender(name string) bool {
	_, ok := parsePosition(name)
	return ok
}

// isPeer reports whether a contender of that name waits for r's. kazoo's Lock can be told to,
// but its Election, whose nodes look the same, cannot.
func (r *recipe) isPeer(name string) bool {
	return isContender(name) && (!r.isElection || !strings.Contains(name, kazooExclusiveMarker))
}

// listLine lists the contenders of a recipe that serves them in order.
func (r *recipe) listLine(l link) ([]string, error) {
	names, err := l.list(r.path)
	if err != nil {
		return nil, err
	}
	return names, checkNoForeign(l, r.path, names, r.isPeer)
}

// watchLine is listLine with up to two watches. It lets a SimpleLock pass while the line has
// contenders: that lock will find them and withdraw, so no leader need yield to it.
func (r *recipe) watchLine(l link) (names []string, w watches, err error) {
	names, w[0], err = l.watchChildren(r.path)
	if err != nil {
		return nil, w, err
	}
	if slices.Contains(names, curatorLeases) { // checkNoForeign lists it after this, and so misses no holder.
		_, w[1], err = l.watchChildren(r.child(curatorLeases))
		if ignore(err, zk.ErrNoAuth) != nil {
			return nil, w, err
		}
	}
	if slices.Contains(names, holderName) && slices.ContainsFunc(names, isContender) {
		names = slices.DeleteFunc(names, isClaim)
	}
	return names, w, checkNoForeign(l, r.path, names, r.isPeer)
}
