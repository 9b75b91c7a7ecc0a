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
	var suspects []string
	for _, name := range names {
		if !isPeer(name) && namedLikeContender(name) {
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
		_, parent, err := l.Exists(dir)
		if err != nil {
			return err
		}
		if _, number, _ := splitSequence(name); number < childrenEverMade(parent) { // Else it only ends in digits.
			return fmt.Errorf("%w: %.200q", ErrForeignNode, dir+"/"+name)
		}
	}
	return nil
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

// listLine lists the contenders of a recipe that serves them in order.
func listLine(l link, dir string) ([]string, error) {
	names, err := l.list(dir)
	if err != nil {
		return nil, err
	}
	return names, checkNoForeign(l, dir, names, isContender)
}

// watchLine is listLine with a watch. It lets a SimpleLock pass while the line has
// contenders: that lock will find them and withdraw, so no leader need yield to it.
func watchLine(l link, dir string) ([]string, watch, error) {
	names, w, err := l.watchChildren(dir)
	if err != nil {
		return nil, w, err
	}
	if slices.Contains(names, holderName) && slices.ContainsFunc(names, isContender) {
		names = slices.DeleteFunc(names, isClaim)
	}
	return names, w, checkNoForeign(l, dir, names, isContender)
}
