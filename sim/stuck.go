package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/zkmem"
)

var sequentialPattern = regexp.MustCompile(`\d{10}$`)

// whoWaits says where each process of a stuck run is, and what could wake it.
func (t *tracer) whoWaits(r *run) string {
	var text strings.Builder
	if idle := r.now - r.movedAt; idle >= r.stuckAfter {
		fmt.Fprintf(&text, "No process has made a call or woken from Process.Sleep for %v.\n", idle)
	}
	watches := r.net.Server().Watches("")
	for _, p := range r.processes {
		if p.crashed || p.goroutines == 0 {
			fmt.Fprintf(&text, "%s %s.\n", oneLine(p.name), p.fate())
			continue
		}
		var places []string
		for _, g := range t.goroutinesOf(r, p) {
			if place := source(g.frames()); place != "" {
				places = append(places, place)
			}
		}
		slices.Sort(places)
		fmt.Fprintf(&text, "%s waits at %s.\n", oneLine(p.name), strings.Join(slices.Compact(places), " and "))
		if len(p.waiters) > 0 {
			text.WriteString("  It is in Sleep or Yield.\n")
			continue
		}
		sessions, before := p.host.State().Sessions, text.Len()
		for _, w := range watches {
			if slices.Contains(sessions, w.Session) {
				fmt.Fprintf(&text, "  Its %s watch on %s %s.\n", w.Kind, oneLine(w.Path), r.prospects(p, w))
			}
		}
		if text.Len() == before {
			text.WriteString("  It has no watch on the server, so no event will come.\n")
		}
	}
	return text.String()
}

func (p *Process) fate() string {
	switch {
	case p.crashed:
		return "has crashed"
	case p.goroutines == 0:
		return "has returned"
	}
	return "waits too"
}

// prospects says whether w can still fire.
func (r *run) prospects(watcher *Process, w zkmem.Watch) string {
	exists, stat, _ := r.net.Admin().Exists(w.Path)
	switch {
	case !exists && sequentialPattern.MatchString(w.Path):
		return "can never fire: the node is gone, and a sequence number is not used twice"
	case !exists:
		return "fires only if the node is created, and nobody is left to do that"
	case w.Kind == zkmem.ChildWatch:
		return "fires only if its children change, and nobody is left to change them"
	}
	for _, owner := range r.processes {
		if !slices.Contains(owner.host.State().Sessions, stat.EphemeralOwner) {
			continue
		}
		if owner == watcher {
			return "will not fire: the node is its own"
		}
		return fmt.Sprintf("will not fire while %s keeps the node, and %[1]s %s", oneLine(owner.name), owner.fate())
	}
	return "fires only if the node changes, and nobody is left to change it"
}
