package sched

import (
	"slices"
	"sort"
	"time"

	"github.com/zksim/zksim/internal/server/network"
)

// optionList is what can happen next, sorted by actor. A step changes the options of few
// processes, and only those are listed again, so that a step costs little more among many.
type optionList struct {
	r        *run
	all      []Option
	own      []Option      // room for one process's
	listedAt time.Duration // the time that all is for
	outdated []int32       // the processes to list again; guarded by r.mu
}

// outdate follows every change in p's waiters, or in whether they can wake. It needs r.mu.
func (l *optionList) outdate(p *Process) {
	if !p.isOutdated {
		p.isOutdated, l.outdated = true, append(l.outdated, p.who)
	}
}

func (l *optionList) isIdle() bool { return l.all[0].Kind == StepTime }

// update needs every other goroutine to be blocked.
func (l *optionList) update() {
	r := l.r
	for len(l.all) > 0 && !l.all[len(l.all)-1].belongsToProcess() {
		l.all = l.all[:len(l.all)-1]
	}
	l.updateProcesses()
	for member := 0; member < r.Setting.Members && r.Setting.Members > 1; member++ {
		if r.zk.IsBehind(member) {
			l.all = append(l.all, Option{Step: Step{Kind: StepApply, Who: int32(member)}, Peer: Nobody})
		}
	}
	if len(l.all) == 0 {
		l.all = append(l.all, Option{Step: Step{Kind: StepTime}, Peer: Nobody})
	}
}

func (o *Option) belongsToProcess() bool { return o.move != nil || o.waiter != nil }

func (l *optionList) updateProcesses() {
	r := l.r
	r.mu.Lock()
	defer r.mu.Unlock()
	r.net.Relist(func(h *network.Host) { l.outdate(r.processes[h.Index()]) })
	if l.listedAt != r.clock.now {
		l.outdateSleepers()
	}
	for _, who := range l.outdated {
		p := r.processes[who]
		p.isOutdated, l.own = false, appendOptions(l.own[:0], p)
		from := firstOf(l.all, who)
		to := from
		for to < len(l.all) && l.all[to].Who == who {
			to++
		}
		l.all = slices.Replace(l.all, from, to, l.own...)
	}
	l.outdated = l.outdated[:0]
}

func (l *optionList) outdateSleepers() {
	for _, p := range l.r.processes {
		for _, w := range p.waiters {
			if l.listedAt < w.at && w.at <= l.r.clock.now {
				l.outdate(p)
			}
		}
	}
	l.listedAt = l.r.clock.now
}

// appendOptions needs r.mu.
func appendOptions(options []Option, p *Process) []Option {
	moves := p.machine.Host().Moves()
	for i := range moves {
		m := &moves[i]
		kind := [...]StepKind{network.Up: StepRequest, network.Down: StepReply}[m.Direction]
		options = append(options, Option{Step: Step{Kind: kind, Who: p.who, Slot: int32(m.Slot)}, Peer: int32(m.Link.ServerHost().Index()), move: m})
	}
	resume := Step{Kind: StepResume, Who: p.who}
	for _, w := range p.waiters {
		if w.at <= p.r.clock.now && p.canWake() {
			options = append(options, Option{Step: resume, Starts: w.start != nil, Restarts: w.backoff != nil, Peer: Nobody, waiter: w})
			resume.Slot++
		}
	}
	return options
}

// firstOf is the index of the first option of an actor, or of a later one if it has none.
func firstOf(options []Option, actor int32) int {
	return sort.Search(len(options), func(i int) bool { return options[i].Actor() >= actor })
}
