package sched

import (
	"fmt"

	"github.com/zksim/zksim/internal/server/network"
)

// Scope is which of a process's links a fault hits. It is the fault's Slot.
type Scope = int32

// The scopes, besides those of ToMember and ToPeer.
const (
	AllLinks Scope = iota
	ToZooKeeper
	firstMemberScope
)

// inSilence is the Slot of a crash that closes no connection.
const inSilence = 1

// ToMember is the links to one server.
func ToMember(member int32) Scope { return firstMemberScope + 2*member }

// ToPeer is those to and from one other process.
func ToPeer(who int32) Scope { return firstMemberScope + 2*who + 1 }

// farEnd is for a scope from ToMember or ToPeer.
func farEnd(scope Scope) (index int32, isPeer bool) {
	return (scope - firstMemberScope) / 2, (scope-firstMemberScope)%2 == 1
}

// IsToPeer reports whether s is a fault that spares the links to ZooKeeper.
func (s Step) IsToPeer() bool {
	_, isPeer := farEnd(s.Slot)
	return s.Fault.HitsLinks() && s.Slot >= firstMemberScope && isPeer
}

// hasScope reports whether a fault on links names some that there can be.
func (w *World) hasScope(s Step) bool {
	index, isPeer := farEnd(s.Slot)
	switch {
	case s.Slot < firstMemberScope:
		return true
	case isPeer:
		return index != s.Who && int(index) < len(w.fleet.Machines())
	}
	return int(index) < w.setting.Members && w.setting.Members > 1
}

func (w *World) reachOf(s Step) network.Reach {
	index, isPeer := farEnd(s.Slot)
	switch {
	case s.Slot < firstMemberScope:
		return network.Reach{Servers: s.Slot == ToZooKeeper}
	case isPeer:
		return network.Reach{Host: w.machine(index).Host()}
	}
	return network.Reach{Host: w.zk.Server().HostOf(int(index))}
}

// describeScope is empty for all links, and otherwise begins with a space.
func (w *World) describeScope(s Step, preposition string) string {
	index, isPeer := farEnd(s.Slot)
	switch {
	case s.Slot == AllLinks:
		return ""
	case s.Slot == ToZooKeeper:
		return fmt.Sprintf(" %s ZooKeeper alone", preposition)
	case isPeer:
		return fmt.Sprintf(" %s %q alone", preposition, w.machine(index).Name)
	}
	return fmt.Sprintf(" %s server %d alone", preposition, index)
}

// SlotsOf are those of a kind of fault on a process that differ in this run, but for points and members.
func SlotsOf(v View, kind Fault, who int32) []int32 {
	switch {
	case kind == Crash && v.ProcessesTalk():
		return []int32{0, inSilence}
	case !kind.HitsLinks() || !v.ProcessesTalk():
		return []int32{0}
	}
	scopes := []Scope{AllLinks, ToZooKeeper}
	for peer := range int32(v.Processes()) {
		if peer != who {
			scopes = append(scopes, ToPeer(peer))
		}
	}
	return scopes
}
