package shrink

import (
	"slices"

	"github.com/zksim/zksim/internal/sim/sched"
)

func without(s script, from, to int) script { return slices.Concat(s[:from], s[min(to, len(s)):]) }

func (sh *shrinker) truncate() {
	for length := 0; length < len(sh.script) && !sh.try(sh.script[:length]); {
		length += 1 + length/2
	}
}

// dropActors leaves out each process in turn, and failing that lets it go first.
func (sh *shrinker) dropActors() {
	for actor := range int32(len(sh.best.Names)) {
		var own, others script
		for _, s := range sh.script {
			if s.Kind != sched.StepTime && s.Actor() == actor {
				own = append(own, s)
			} else {
				others = append(others, s)
			}
		}
		if len(own) > 0 && !sh.try(others) {
			sh.try(slices.Concat(own, others))
		}
	}
}

func (sh *shrinker) dropChunks() {
	for size := len(sh.script) / 2; size > 0; size /= 2 {
		for from := 0; from < len(sh.script) && !sh.mustStop(); from += size {
			sh.try(without(sh.script, from, from+size))
		}
	}
}

// regroup moves each stretch of one actor's steps next to its neighbour of the same actor.
func (sh *shrinker) regroup() {
	for end := 1; end < len(sh.script) && !sh.mustStop(); end++ {
		s, actor := sh.script, sh.script[end-1].Actor()
		isOwn := func(c sched.Choice) bool { return c.Actor() == actor }
		gap := slices.IndexFunc(s[end:], isOwn)
		if gap <= 0 {
			continue
		}
		start, next, nextEnd := end-1, end+gap, end+gap+1
		for start > 0 && isOwn(s[start-1]) {
			start--
		}
		for nextEnd < len(s) && isOwn(s[nextEnd]) {
			nextEnd++
		}
		if !sh.try(slices.Concat(s[:end], s[next:nextEnd], s[end:next], s[nextEnd:])) {
			sh.try(slices.Concat(s[:start], s[end:next], s[start:end], s[next:]))
		}
	}
}
