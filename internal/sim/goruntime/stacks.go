package goruntime

import (
	"iter"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

// Goroutine is one entry of a stack dump.
type Goroutine struct {
	ID, bubble int64
	State      string
	stack      string
}

// Frame is a line on a stack.
type Frame struct {
	Function, File string
	Line           int
}

// sourceRoot is where Go's own files were as the program was built. With -trimpath it is empty.
var sourceRoot = func() string {
	pc := reflect.ValueOf(strings.Fields).Pointer()
	file, _ := runtime.FuncForPC(pc).FileLine(pc)
	return strings.TrimSuffix(file, "strings/strings.go")
}()

// TrimsPaths reports whether this program was built with -trimpath.
func TrimsPaths() bool { return sourceRoot == "" }

// IsStandard is true of Go's own code.
func (f Frame) IsStandard() bool {
	rest, ok := strings.CutPrefix(f.File, sourceRoot)
	top, _, _ := strings.Cut(rest, "/")
	return ok && !strings.Contains(top, ".")
}

// IsIn reports whether the name of f's function has one of the prefixes.
func (f Frame) IsIn(prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(f.Function, prefix) })
}

// Module is the start of the name of each of zksim's functions.
const Module = "github.com/zksim/zksim/"

var (
	headerPattern  = regexp.MustCompile(`^goroutine \d+ .*?\[(.*?)(?:, synctest bubble (\d+).*|\].*)$`)
	framePattern   = regexp.MustCompile(`(?m)^(?:created by )?(\S+?)(?:\([^()]*\)| in goroutine \d+)?\n\t(.*):(\d+)`)
	creatorPattern = regexp.MustCompile(`in goroutine (\d+)\n`)
)

func parseGoroutine(text string) Goroutine {
	header, stack, _ := strings.Cut(text, "\n")
	g := Goroutine{ID: idIn(header), stack: stack}
	if m := headerPattern.FindStringSubmatch(header); m != nil {
		g.State = m[1]
		g.bubble, _ = strconv.ParseInt(m[2], 10, 64)
	}
	return g
}

func idIn(header string) int64 {
	number, _, _ := strings.Cut(strings.TrimPrefix(header, "goroutine "), " ")
	id, _ := strconv.ParseInt(number, 10, 64)
	return id
}

// GoroutineID is the caller's.
func GoroutineID() int64 {
	var header [32]byte
	return idIn(string(header[:runtime.Stack(header[:], false)]))
}

// OwnBubble identifies the caller's bubble.
func OwnBubble() int64 {
	var header [128]byte
	return parseGoroutine(string(header[:runtime.Stack(header[:], false)])).bubble
}

func dump() string {
	for size := 64 << 10; ; size *= 4 {
		buf := make([]byte, size)
		if n := runtime.Stack(buf, true); n < size {
			return string(buf[:n])
		}
	}
}

// ParseDump returns the goroutines in another program's text, of those that are in a bubble.
func ParseDump(text string) (all []Goroutine) {
	for entry := range strings.SplitSeq(text, "\n\n") {
		if g := parseGoroutine(strings.TrimLeft(entry, "\n") + "\n"); g.bubble != 0 {
			all = append(all, g)
		}
	}
	return all
}

// InBubble returns the goroutines of a bubble, less the caller.
func InBubble(bubble int64) []Goroutine {
	var all []Goroutine
	mark := "synctest bubble " + strconv.FormatInt(bubble, 10)
	for entry := range otherGoroutines() {
		if header, _, _ := strings.Cut(entry, "\n"); strings.Contains(header, mark) {
			if g := parseGoroutine(entry); g.bubble == bubble {
				all = append(all, g)
			}
		}
	}
	return all
}

// bubbleOf returns the goroutines that share a bubble with the given one, and the rest but for the caller.
func bubbleOf(id int64) (own, others []Goroutine) {
	var all []Goroutine
	var bubble int64
	for entry := range otherGoroutines() {
		g := parseGoroutine(entry)
		all = append(all, g)
		if g.ID == id {
			bubble = g.bubble
		}
	}
	for _, g := range all {
		if bubble != 0 && g.bubble == bubble {
			own = append(own, g)
		} else {
			others = append(others, g)
		}
	}
	return own, others
}

func otherGoroutines() iter.Seq[string] {
	_, others, _ := strings.Cut(dump(), "\n\n")
	return strings.SplitSeq(others, "\n\n")
}

// Sleeps reports whether g is in time.Sleep.
func (g Goroutine) Sleeps() bool { return g.isIn("sleep") }

// WaitsOnMutex reports a wait that synctest does not count as idle.
func (g Goroutine) WaitsOnMutex() bool {
	return g.isIn("sync.Mutex", "sync.RWMutex")
}

// WaitsOnOutsideChannel reports a wait on a channel that was not made in g's bubble.
func (g Goroutine) WaitsOnOutsideChannel() bool { return g.isIn("chan ", "select") && !g.isDurable() }

func (g Goroutine) waitsOnSystem() bool { return g.isIn("IO wait", "syscall") }

func (g Goroutine) isDurable() bool { return strings.Contains(g.State, "(durable)") }

// isBusy is false for one that waits, even on the outside world.
func (g Goroutine) isBusy() bool {
	return !g.isDurable() && !g.waitsOnSystem() && !g.Sleeps() && !g.isIn("chan ", "select", "sync.", "semacquire", "coroutine")
}

func (g Goroutine) isIn(states ...string) bool {
	return slices.ContainsFunc(states, func(state string) bool { return strings.HasPrefix(g.State, state) })
}

// Creator is the ID of the goroutine that started g.
func (g Goroutine) Creator() (id int64) {
	if m := creatorPattern.FindStringSubmatch(g.stack); m != nil {
		id, _ = strconv.ParseInt(m[1], 10, 64)
	}
	return id
}

// Frames are innermost first, and end with the go statement.
func (g Goroutine) Frames() []Frame {
	var frames []Frame
	for _, m := range framePattern.FindAllStringSubmatch(g.stack, -1) {
		line, _ := strconv.Atoi(m[3])
		frames = append(frames, Frame{m[1], m[2], line})
	}
	return frames
}

// Callers is the caller's stack.
func Callers() []uintptr {
	pcs := make([]uintptr, 48)
	return pcs[:runtime.Callers(2, pcs)]
}

// FramesOf resolves what Callers or AddressOf gave.
func FramesOf(pcs []uintptr) []Frame {
	frames := foreignFrames(pcs)
	if frames != nil {
		return frames
	}
	for list, more := runtime.CallersFrames(pcs), len(pcs) > 0; more; {
		var f runtime.Frame
		f, more = list.Next()
		frames = append(frames, Frame{f.Function, f.File, f.Line})
	}
	return frames
}
