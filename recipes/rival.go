package recipes

import (
	"fmt"
	"slices"
	"strings"
)

// refuseRivals fails if a child of r's path contends by other rules, as a
// candidate of Curator's LeaderLatch does: neither side would wait for the other.
// That is an ephemeral node, named like a contender, for which isPeer is false.
func (r *recipe) refuseRivals(l link, names []string, isPeer func(name string) bool) error {
	var suspects []string
	for _, name := range names {
		if !isPeer(name) && namedLikeContender(name) {
			suspects = append(suspects, name)
		}
	}
	slices.Sort(suspects)
	for _, name := range suspects {
		found, stat, err := l.Exists(r.child(name))
		if err != nil {
			return err
		}
		if !found || stat.EphemeralOwner == 0 {
			continue
		}
		_, parent, err := l.Exists(r.path)
		if err != nil {
			return err
		}
		if _, number, _ := splitSequence(name); number < childrenEverMade(parent) { // Else it only ends in digits.
			return fmt.Errorf("%w: %.200q", ErrForeignNode, r.child(name))
		}
	}
	return nil
}

func namedLikeContender(name string) bool {
	_, _, sequential := splitSequence(name)
	hasID := strings.HasPrefix(name, receiptPrefix) || strings.HasPrefix(name, tokenPrefix) || isPin(name) // An id can end in ten digits.
	return sequential && !hasID && !strings.Contains(name, memberMarker) || name == holderName
}

func standsInLine(name string) bool {
	_, ok := parsePlace(name)
	return ok
}

// line lists the contenders of a recipe that serves them in order.
func (r *recipe) line(l link) ([]string, error) {
	names, err := l.list(r.path)
	if err != nil {
		return nil, err
	}
	return names, r.refuseRivals(l, names, standsInLine)
}

// watchLine is line with a watch.
func (r *recipe) watchLine(l link) ([]string, watch, error) {
	names, w, err := l.watchChildren(r.path)
	if err != nil {
		return nil, w, err
	}
	return names, w, r.refuseRivals(l, names, standsInLine)
}
