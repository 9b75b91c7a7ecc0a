package sched

import (
	"slices"
	"sort"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/machine"
)

// optionList is what can happen next, sorted by actor. A step changes the options of few
// processes, and only those are listed again, so that a step costs little more among many.
type optionList struct {
	all []Option

	// Room for one process's.
	own []Option
	due []*machine.Wait
}

func (l *optionList) isIdle() bool { return l.all[0].Kind == StepTime }

// update needs every other goroutine to be blocked.
func (l *optionList) update(w *World) {
	for len(l.all) > 0 && !l.all[len(l.all)-1].belongsToProcess() {
		l.all = l.all[:len(l.all)-1]
	}
	for _, m := range w.fleet.Changed() {
		from := firstOf(l.all, m.Who)
		to := from
		for to < len(l.all) && l.all[to].Who == m.Who {
			to++
		}
		l.all = slices.Replace(l.all, from, to, l.optionsOf(m)...)
	}
	for member := 0; member < w.setting.Members && w.setting.Members > 1; member++ {
		if w.zk.IsBehind(member) {
			l.all = append(l.all, Option{Step: Step{Kind: StepApply, Who: int32(member)}, Peer: Nobody})
		}
	}
	if len(l.all) == 0 {
		l.all = append(l.all, Option{Step: Step{Kind: StepTime}, Peer: Nobody})
	}
}

func (o *Option) belongsToProcess() bool { return o.move != nil || o.wait != nil }

func (l *optionList) optionsOf(m *machine.Machine) []Option {
	l.own, l.due = l.own[:0], m.AppendDue(l.due[:0])
	moves := m.Host().Moves()
	for i := range moves {
		move := &moves[i]
		step := Step{Kind: [...]StepKind{network.Up: StepRequest, network.Down: StepReply}[move.Direction], Who: m.Who, Slot: int32(move.Slot)}
		l.own = append(l.own, Option{Step: step, Peer: int32(move.Link.ServerHost().Index()), move: move})
	}
	for slot, w := range l.due {
		step := Step{Kind: StepResume, Who: m.Who, Slot: int32(slot)}
		l.own = append(l.own, Option{Step: step, Starts: w.Starts(), Restarts: w.Backoff != nil, Peer: Nobody, wait: w})
	}
	return l.own
}

// firstOf is the index of the first option of an actor, or of a later one if it has none.
func firstOf(options []Option, actor int32) int {
	return sort.Search(len(options), func(i int) bool { return options[i].Actor() >= actor })
}
