package sim

import (
	"fmt"
	"path"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

const module = "github.com/zksim/zksim/"

// goroutine is one entry of a stack dump.
type goroutine struct {
	id, bubble int64
	state      string
	stack      string
}

type frame struct {
	function, file string
	line           int
}

var (
	headerPattern  = regexp.MustCompile(`^goroutine (\d+) .*?\[(.*), synctest bubble (\d+)`)
	framePattern   = regexp.MustCompile(`(?m)^(?:created by )?(\S+?)(?:\([^()]*\)| in goroutine \d+)?\n\t(.*):(\d+)`)
	creatorPattern = regexp.MustCompile(`in goroutine (\d+)\n`)
)

func parseGoroutine(text string) goroutine {
	header, stack, _ := strings.Cut(text, "\n")
	g := goroutine{id: idIn(header), stack: stack}
	if m := headerPattern.FindStringSubmatch(header); m != nil {
		g.state = m[2]
		g.bubble, _ = strconv.ParseInt(m[3], 10, 64)
	}
	return g
}

func idIn(header string) int64 {
	number, _, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	id, _ := strconv.ParseInt(number, 10, 64)
	return id
}

func goroutineID() int64 {
	var header [32]byte
	return idIn(string(header[:runtime.Stack(header[:], false)]))
}

func self() goroutine {
	var header [128]byte
	return parseGoroutine(string(header[:runtime.Stack(header[:], false)]))
}

func dump() string {
	for size := 64 << 10; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}

// inBubble returns the goroutines of a bubble, less the caller.
func inBubble(bubble int64) []goroutine { return pickBubble(dump(), bubble) }

// bubbleOf returns the goroutines that share a bubble with the given one.
func bubbleOf(id int64) []goroutine {
	text := dump()
	start := strings.Index(text, fmt.Sprintf("\ngoroutine %d ", id))
	return pickBubble(text, parseGoroutine(text[start+1:]).bubble)
}

func pickBubble(text string, bubble int64) []goroutine {
	var all []goroutine
	mark := "synctest bubble " + strconv.FormatInt(bubble, 10)
	_, others, _ := strings.Cut(text, "\n\n")
	for entry := range strings.SplitSeq(others, "\n\n") {
		if header, _, _ := strings.Cut(entry, "\n"); strings.Contains(header, mark) {
			if g := parseGoroutine(entry); g.bubble == bubble {
				all = append(all, g)
			}
		}
	}
	return all
}

func (g goroutine) waitsOnMutex() bool {
	return strings.HasPrefix(g.state, "sync.Mutex") || strings.HasPrefix(g.state, "sync.RWMutex")
}

func (g goroutine) isBlocked() bool {
	return strings.Contains(g.state, "(durable)") || g.waitsOnMutex()
}

// isBusy is false for one that waits, even on the outside world.
func (g goroutine) isBusy() bool {
	return !g.isBlocked() && !slices.ContainsFunc([]string{"chan ", "select", "IO wait", "sync.", "syscall"},
		func(wait string) bool { return strings.HasPrefix(g.state, wait) })
}

func (g goroutine) creator() (id int64) {
	if m := creatorPattern.FindStringSubmatch(g.stack); m != nil {
		id, _ = strconv.ParseInt(m[1], 10, 64)
	}
	return id
}

func (g goroutine) frames() []frame {
	var frames []frame
	for _, m := range framePattern.FindAllStringSubmatch(g.stack, -1) {
		line, _ := strconv.Atoi(m[3])
		frames = append(frames, frame{m[1], m[2], line})
	}
	return frames
}

func callers() []uintptr {
	pcs := make([]uintptr, 32)
	return pcs[:runtime.Callers(2, pcs)]
}

func framesOf(pcs []uintptr) []frame {
	var frames []frame
	for list, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = list.Next()
		frames = append(frames, frame{f.Function, f.File, f.Line})
	}
	return frames
}

func (f frame) in(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.function, prefix) })
}

// isPlumbing is true of Go's own code, the simulator, the server and the clients.
func (f frame) isPlumbing() bool {
	return !strings.HasSuffix(f.file, "_test.go") && f.in(
		"runtime.", "runtime/", "panic", "internal/", "sync.", "time.", "context.", "io.", "testing.", "testing/",
		module+"sim.", module+"zkmem.", module+"zkmem/", module+"internal/", "github.com/go-zookeeper/zk.(*Conn)", "github.com/go-zookeeper/zk.Connect")
}

func (f frame) String() string { return path.Base(f.file) + ":" + strconv.Itoa(f.line) }

// source is the line that a reader will look for: the user's own, if it is on
// the stack, or else that of the recipe or library.
func source(frames []frame) string {
	frames = slices.DeleteFunc(frames, frame.isPlumbing)
	if len(frames) == 0 {
		return ""
	}
	own := slices.IndexFunc(frames, func(f frame) bool { return !f.in(module+"recipes.", "github.com/go-zookeeper/zk.") })
	return frames[max(own, 0)].String()
}

// stacksText shows the goroutines that run the user's code, or if there are
// none those of libraries, with nothing that changes from run to run.
func stacksText(all []goroutine) string {
	isUsers := func(g goroutine) bool {
		return slices.ContainsFunc(g.frames(), func(f frame) bool { return !f.isPlumbing() })
	}
	anyUsers := slices.ContainsFunc(all, isUsers)
	var texts []string
	for _, g := range all {
		frames := g.frames()
		if anyUsers {
			frames = slices.DeleteFunc(frames, frame.isPlumbing)
		}
		if len(frames) == 0 || slices.ContainsFunc(frames, func(f frame) bool { return f.in("testing", module+"sim.(*run)") }) {
			continue
		}
		state, _, _ := strings.Cut(strings.Replace(g.state, " (durable)", "", 1), ",")
		texts = append(texts, "goroutine ["+state+"]:\n"+framesText(frames))
	}
	slices.Sort(texts)
	return strings.Join(texts, "")
}

func framesText(frames []frame) string {
	var text strings.Builder
	for _, f := range frames {
		fmt.Fprintf(&text, "    %s  %s\n", path.Base(f.function), f)
	}
	return text.String()
}

// growStack gives a new goroutine room while that is cheap. Left to grow by
// itself, deep in a call, it would take a tenth of a run's time.
//
//go:noinline
func growStack(index int) byte {
	var room [5 << 10]byte
	return room[index]
}
