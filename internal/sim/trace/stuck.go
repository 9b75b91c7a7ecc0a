package trace

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

var sequentialPattern = regexp.MustCompile(`\d{10}$`)

// whoWaits says where each process of a stuck run is, and what could wake it. In a
// livelock others still move, so nothing can be said of that.
func whoWaits(scene sched.Scene, livelock bool) string {
	var text strings.Builder
	if idle := scene.IdleFor(); idle >= scene.Setting().StuckAfter {
		fmt.Fprintf(&text, "No process has made a call or woken from Process.Sleep for %v.\n", idle)
	}
	watches := scene.Cluster().Server().Inspect().Watches("")
	for i, p := range scene.Participants() {
		if p.Retired {
			continue
		}
		waitsAt := sources(scene.Goroutines(i))
		if p.State != machine.Booting && len(waitsAt) == 0 { // A service counts as running after it has returned.
			p.Running = false
		}
		if p.State == machine.Down || !p.Running {
			fmt.Fprintf(&text, "%s %s.\n", OneLine(p.Name), fate(p))
			continue
		}
		fmt.Fprintf(&text, "%s waits at %s.\n", OneLine(p.Name), strings.Join(waitsAt, " and "))
		if places := sources(slices.DeleteFunc(scene.Goroutines(i), waitsInside)); len(places) > 0 {
			fmt.Fprintf(&text, "  At %s it waits on a channel that was made outside this run, as in a package variable.\n", strings.Join(places, " and "))
		}
		if livelock {
			continue
		}
		if p.Waiting {
			text.WriteString("  It is in Sleep or Yield.\n")
			continue
		}
		before := text.Len()
		for _, w := range watches {
			if slices.Contains(p.Sessions, w.Session) {
				fmt.Fprintf(&text, "  Its %s watch on %s %s.\n", w.Kind, OneLine(w.Path), prospects(scene, p, w))
			}
		}
		if text.Len() == before {
			text.WriteString("  It has no watch on the server, so no event will come.\n")
		}
	}
	return text.String()
}

// whoHasNotStopped shows the programs that live on after a signal.
func whoHasNotStopped(scene sched.Scene) (text string) {
	for i, p := range scene.Participants() {
		if p.Signalled && p.State == machine.Up {
			text += fmt.Sprintf("%s has had a signal, and still runs:\n%s", OneLine(p.Name), stacksText(scene.Goroutines(i)))
		}
	}
	return text
}

func waitsInside(g goruntime.Goroutine) bool { return !g.WaitsOnOutsideChannel() }

func fate(p sched.Participant) string {
	switch {
	case p.State == machine.Down:
		return "has crashed"
	case !p.Running:
		return "has returned"
	}
	return "waits too"
}

// prospects says whether w can still fire.
func prospects(scene sched.Scene, watcher sched.Participant, w server.Watch) string {
	exists, stat, _ := scene.Cluster().Admin().Exists(w.Path)
	switch {
	case !exists && sequentialPattern.MatchString(w.Path):
		return "can never fire: the node is gone, and a sequence number is not used twice"
	case !exists:
		return "fires only if the node is created, and nobody is left to do that"
	case w.Kind == server.ChildWatch:
		return "fires only if its children change, and nobody is left to change them"
	case slices.Contains(watcher.Sessions, stat.EphemeralOwner):
		return "will not fire: the node is its own"
	}
	for _, owner := range scene.Participants() {
		if slices.Contains(owner.Sessions, stat.EphemeralOwner) {
			return fmt.Sprintf("will not fire while %s keeps the node, and %[1]s %s", OneLine(owner.Name), fate(owner))
		}
	}
	return "fires only if the node changes, and nobody is left to change it"
}
