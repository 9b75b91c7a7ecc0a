package goruntime

import (
	"runtime"
	"runtime/metrics"
	"slices"
)

// PollUntilBlocked is synctest.Wait for a bubble in which a goroutine may wait on
// a mutex. It relies on there being one processor: if nothing else can run, all
// is blocked. A stack dump says so too, but costs a hundred times more.
func PollUntilBlocked(bubble int64, task *Task) {
	runnable := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}}
	for tries := 0; !task.Abandoned.Load(); tries++ {
		runtime.Gosched()
		metrics.Read(runnable)
		if runnable[0].Value.Uint64() == 0 || tries > 8 && allBlocked(InBubble(bubble)) {
			return
		}
	}
}

func allBlocked(all []Goroutine) bool {
	return !slices.ContainsFunc(all, func(g Goroutine) bool { return !g.isBlocked() })
}
