package saved

import (
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// The words of a file. They are its format, and so do not follow those of a report.

const whileIdle = "idle"

var quirkNames = [machine.QuirkKinds]string{machine.Switch: "switches", machine.Recut: "split reads", machine.Skew: "skew"}

func kindNamed(name string) (sched.Fault, bool) {
	for kind := sched.Disconnect; kind <= sched.Stall; kind++ {
		if kind.String() == name {
			return kind, true
		}
	}
	return 0, false
}

func formOf(kind sched.Fault, ways sched.Ways) string {
	const both = sched.Up | sched.Down
	switch {
	case kind == sched.Overload:
		return [...]string{both: "throttled", sched.Up: "throttled and slow", sched.Down: "slow"}[ways]
	case kind.HitsMembers():
		return [...]string{both: "", sched.Up: "quick election", sched.Down: "slow election"}[ways]
	case kind == sched.ClockJump:
		return [...]string{sched.Up: "forward", sched.Down: "back"}[ways]
	}
	return [...]string{both: "", sched.Up: "requests", sched.Down: "replies"}[ways]
}

func waysNamed(kind sched.Fault, form string) (sched.Ways, bool) {
	i := slices.IndexFunc(kind.Variants(), func(ways sched.Ways) bool { return formOf(kind, ways) == form })
	return kind.Variants()[max(i, 0)], i >= 0
}

// linksOf names each scope that a fault on links can have.
func linksOf(v sched.NamedView) map[string]sched.Scope {
	scopes := map[string]sched.Scope{"": sched.AllLinks, "ZooKeeper": sched.ToZooKeeper}
	for member := range int32(v.Members()) {
		scopes[fmt.Sprint("server ", member)] = sched.ToMember(member)
	}
	for who := range int32(v.Processes()) {
		scopes["process "+v.Name(who)] = sched.ToPeer(who)
	}
	return scopes
}

// stepOf names an option other than the passing of time.
func stepOf(v sched.NamedView, option int) Step {
	o := v.Options()[option]
	if o.Kind == sched.StepApply {
		return Step{Server: new(o.Who), Does: "applies a write"}
	}
	return Step{Process: v.Name(o.Who), Does: v.Does(option)}
}

// label is the same for steps that are alike.
func (s *Step) label() string {
	if s.Server != nil {
		return fmt.Sprint("server ", *s.Server, " ", s.Does)
	}
	return s.Process + " " + s.Does
}
