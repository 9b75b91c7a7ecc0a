package trace

import (
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// isPlumbing is true of Go's own code, the simulator, the server and the clients.
func isPlumbing(f goruntime.Frame) bool {
	if strings.HasSuffix(f.File, "_test.go") {
		return false
	}
	return zksteer.InStockConnection(f.Function) || f.IsStandard() ||
		f.IsIn(goruntime.Module+"sim.", goruntime.Module+"zkmem.", goruntime.Module+"zkmem/", goruntime.Module+"internal/")
}

// isLibrary is true of code from another module than the user's.
func isLibrary(f goruntime.Frame) bool {
	return f.IsIn(goruntime.Module+"recipes.") || strings.Contains(f.File, "@v") || strings.Contains(f.File, "/vendor/")
}

func place(f goruntime.Frame) string { return path.Base(f.File) + ":" + strconv.Itoa(f.Line) }

// source is the line that a reader will look for: the user's own, if it is on
// the stack, or else that of the recipe or library.
func source(frames []goruntime.Frame) string {
	frames = slices.DeleteFunc(frames, isPlumbing)
	if len(frames) == 0 {
		return ""
	}
	own := slices.IndexFunc(frames, func(f goruntime.Frame) bool { return !isLibrary(f) })
	return place(frames[max(own, 0)])
}

// sources returns the distinct sources of goroutines, sorted.
func sources(all []goruntime.Goroutine) (places []string) {
	for _, g := range all {
		if place := source(g.Frames()); place != "" {
			places = append(places, place)
		}
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Source is the line behind an event, if that is known.
func Source(scene sched.Scene, e sched.Event) string {
	if e.IsCall && e.Callers == nil {
		return stockCaller(scene.Goroutines(e.Process))
	}
	return source(goruntime.FramesOf(e.Callers))
}

// eitherSource stands between the lines that a call may have come from.
const eitherSource = " or "

// stockCaller finds the line behind a stock client's request, which another
// goroutine has sent: it is where the process's one caller is blocked.
func stockCaller(all []goruntime.Goroutine) string {
	callers := slices.DeleteFunc(all, func(g goruntime.Goroutine) bool {
		return !slices.ContainsFunc(g.Frames(), func(f goruntime.Frame) bool { return zksteer.AwaitsStockReply(f.Function) })
	})
	return strings.Join(sources(slices.DeleteFunc(callers, overlapsForLibrary)), eitherSource)
}

// overlapsForLibrary is true of a goroutine that a recipe has started for a second call, with none of the
// user's code in it. The goroutine that started it waits for it, and has the better line.
func overlapsForLibrary(g goruntime.Goroutine) bool {
	frames := g.Frames()
	isOwn := func(f goruntime.Frame) bool { return !isPlumbing(f) && !isLibrary(f) }
	creator := frames[len(frames)-1]
	return creator.IsIn(goruntime.Module+"recipes.together") && !slices.ContainsFunc(frames, isOwn)
}

// stacksText shows the goroutines that run the user's code, or if there are
// none those of libraries, with nothing that changes from run to run.
func stacksText(all []goruntime.Goroutine) string {
	isUsers := func(g goruntime.Goroutine) bool {
		return slices.ContainsFunc(g.Frames(), func(f goruntime.Frame) bool { return !isPlumbing(f) })
	}
	isScheduler := func(f goruntime.Frame) bool { return f.IsIn("testing", goruntime.Module+"internal/sim/sched.(*run)") }
	anyUsers := slices.ContainsFunc(all, isUsers)
	var texts []string
	for _, g := range all {
		frames := g.Frames()
		if anyUsers {
			frames = slices.DeleteFunc(frames, isPlumbing)
		}
		if len(frames) == 0 || slices.ContainsFunc(frames, isScheduler) {
			continue
		}
		state, _, _ := strings.Cut(strings.Replace(g.State, " (durable)", "", 1), ",")
		texts = append(texts, "goroutine ["+state+"]:\n"+framesText(frames))
	}
	slices.Sort(texts)
	return strings.Join(texts, "")
}

func framesText(frames []goruntime.Frame) string {
	var text strings.Builder
	for _, f := range frames {
		fmt.Fprintf(&text, "    %s  %s\n", path.Base(f.Function), place(f))
	}
	return text.String()
}

func framesOf(stack goruntime.Stack) []goruntime.Frame {
	return goruntime.FramesOf(slices.DeleteFunc(stack[:], func(pc uintptr) bool { return pc == 0 }))
}

// SourceOf is the user's line on a stack.
func SourceOf(stack goruntime.Stack) string { return source(framesOf(stack)) }

// operator is the frame that has used a lock or a channel.
func operator(frames []goruntime.Frame) goruntime.Frame {
	return frames[max(0, slices.IndexFunc(frames, func(f goruntime.Frame) bool { return !f.IsIn("runtime.", "sync.", "internal/") }))]
}

// placeAndSource is the line of such a use, and the user's own if that is another.
func placeAndSource(frames []goruntime.Frame) string {
	text := place(operator(frames))
	if own := source(frames); own != "" && own != text {
		text += ", from " + own
	}
	return text
}

// DescribeLock says who takes a lock, and from which of the user's lines.
func DescribeLock(stack goruntime.Stack) judge.SharedLock {
	frames := framesOf(stack)
	taker := operator(frames).Function
	function, _, _ := strings.Cut(taker, ".func") // The number of a closure changes too easily.
	return judge.SharedLock{Function: function, Place: path.Base(taker) + "  " + placeAndSource(frames)}
}
