package shrink

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
)

func (sh *shrinker) tryOneServer() {
	if j := sh.job; sh.MayLeaveEnsemble && j.Setting.Members > 1 && !sh.mustStop() {
		j.Setting.Members, j.Setting.Layout = 1, 0
		sh.consider(sh.runWith(j, &follower{script: sh.script, limit: sh.limit()}))
	}
}

// has is for a pass over the script, which may shrink meanwhile.
func (sh *shrinker) has(step int) bool { return step < len(sh.script) }

func (sh *shrinker) dropFaults() {
	if slices.ContainsFunc(sh.script, sched.Choice.Lingers) {
		sh.try(slices.DeleteFunc(slices.Clone(sh.script), sched.Choice.Lingers))
	}
	for i := range slices.Backward(sh.script) {
		if sh.has(i) && isFault(sh.script[i]) {
			s := sh.script
			_ = sh.try(without(s, i, i+1)) || sh.tryOnTime(without(s, i, i+1)) || sh.try(withoutRecovery(s, i)) ||
				s[i].Fault.Lasts() && sh.try(withoutItsEnd(s, i))
		}
	}
}

// withoutItsEnd drops a fault, and the wait for its end.
func withoutItsEnd(s script, fault int) script {
	if end := slices.IndexFunc(s[fault:], func(c sched.Choice) bool { return c.Heals == s[fault].Fault }); end > 0 {
		s = without(s, fault+end, fault+end+1)
	}
	return without(s, fault, fault+1)
}

// withoutRecovery drops a fault, and its victim's reconnect up to the next fault. Left
// in, those steps would stand for the victim's next calls, and so move what follows.
func withoutRecovery(s script, fault int) script {
	end := len(s)
	if next := slices.IndexFunc(s[fault+1:], isFault); next >= 0 {
		end = fault + 1 + next
	}
	isRecovery := func(c sched.Choice) bool {
		return (c.Kind == sched.StepRequest || c.Kind == sched.StepReply) && c.Actor() == s[fault].Actor() && c.Site.Call == 0
	}
	return slices.Concat(s[:fault], slices.DeleteFunc(slices.Clone(s[fault+1:end]), isRecovery), s[end:])
}

// disconnectInstead replaces a stall by the loss of one of the messages that it held up.
func (sh *shrinker) disconnectInstead() {
	const reach = 4 // of the victim's steps
	for i := 0; sh.has(i) && slices.Contains(sh.Kinds(sh.best.Members), sched.Disconnect); i++ {
		stall := sh.script[i]
		if !isFault(stall) || !stall.Fault.Lasts() || stall.Fault == sched.Stall || stall.Fault.HitsMembers() {
			continue
		}
		loss := sched.Choice{Step: sched.Step{Kind: sched.StepFault, Fault: sched.Disconnect, Who: stall.Who}}
		rest := without(sh.script, i, i+1)
		for j, tried := i, 0; j < len(rest) && tried < reach; j++ {
			if rest[j].Kind == sched.StepTime || rest[j].Actor() != stall.Who {
				continue
			}
			tried++
			if sh.try(slices.Concat(rest[:j+1], script{loss}, rest[j+1:])) {
				break
			}
		}
	}
}

// strikeEarlier moves each fault, and all that follows it, to an earlier round of its victim.
func (sh *shrinker) strikeEarlier() {
	for i := 0; sh.has(i); i++ {
		if !isFault(sh.script[i]) {
			continue
		}
		if latest, ok := leadUp(sh.script, i); ok {
			sh.dropRoundsBefore(latest)
		}
	}
}

// leadUp is the latest step of a fault's victim, which tells the fault's place in a round. No other fault may be between the two.
func leadUp(s script, fault int) (step int, ok bool) {
	for step = fault - 1; step >= 0 && !isFault(s[step]); step-- {
		if s[step].Kind != sched.StepTime && s[step].Actor() == s[fault].Actor() {
			return step, true
		}
	}
	return 0, false
}

func isAlike(a, b sched.Choice) bool { return a.Step == b.Step && a.Site.Call == b.Site.Call }

// dropRoundsBefore cuts from a step like the given one, since the previous fault, up to that one.
func (sh *shrinker) dropRoundsBefore(step int) {
	const tries = 8
	mark := sh.script[step]
	var alike []int
	for i := step - 1; i >= 0 && !isFault(sh.script[i]); i-- {
		if isAlike(sh.script[i], mark) {
			alike = append(alike, i)
		}
	}
	for _, from := range slices.Backward(alike[max(len(alike)-tries, 0):]) {
		if sh.try(without(sh.script, from, step)) {
			return
		}
	}
}

// simplifyFaults tries each fault, and each wait, in a plainer form.
func (sh *shrinker) simplifyFaults() {
	for i := 0; sh.has(i); i++ {
		for _, plainer := range plainerForms(sh.script[i].Step, sh.Kinds(sh.best.Members), sh.job.Setting.Server.SessionTimeout()) {
			changed := slices.Clone(sh.script)
			changed[i].Step = plainer
			if plainer != sh.script[i].Step && sh.try(changed) {
				break
			}
		}
	}
}

func plainerForms(s sched.Step, kinds []sched.Fault, sessionTimeout time.Duration) (plainer []sched.Step) {
	switch {
	case s.Lingers():
		return []sched.Step{sched.Linger(time.Millisecond)}
	case s.Kind == sched.StepTime && s.Span != 0:
		return []sched.Step{{Kind: sched.StepTime}, {Kind: sched.StepTime, Span: s.Span.Round(time.Second)}}
	case s.Kind != sched.StepFault:
		return nil
	case s.Slot != 0:
		plainer = append(plainer, sched.Step{Kind: s.Kind, Fault: s.Fault, Ways: s.Ways, Who: s.Who, Span: s.Span})
	}
	if !s.Fault.HasSpan() || s.Fault == sched.Stall {
		return plainer
	}
	for _, kind := range []sched.Fault{sched.Disconnect, sched.Crash} {
		if !s.Fault.HitsMembers() && slices.Contains(kinds, kind) {
			plainer = append(plainer, sched.Step{Kind: sched.StepFault, Fault: kind, Who: s.Who})
		}
	}
	if s.Fault == sched.Partition || s.Fault.HitsMembers() {
		plainer = append(plainer, sched.Step{Kind: sched.StepFault, Fault: s.Fault, Ways: sched.Up | sched.Down, Who: s.Who, Slot: s.Slot, Span: s.Span})
	}
	keys := sched.KeySpans(sessionTimeout)
	for _, s.Span = range append(keys[:], s.Span.Truncate(time.Second)+time.Second) {
		plainer = append(plainer, s)
	}
	return plainer
}
