package lockstep

import (
	"bytes"
	"regexp"
	"strings"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Ending is how a life has ended by itself.
type Ending struct {
	Status int
	// Death is a panic or a fatal error, as Go words it. The first of Stacks is the goroutine that has had it.
	Death      string
	HasHung    bool
	Stacks     []goruntime.Goroutine
	LastOutput []string
}

// output cuts what a program prints into lines.
type output struct {
	printLine   func(string)
	partial     []byte
	latest      []string
	runtimeText []byte // it is held back, since it may be the start of a panic
}

func (o *output) print(text []byte) {
	const longestLine = 1 << 20
	for piece := range bytes.Lines(text) {
		o.partial = append(o.partial, piece...)
		if piece[len(piece)-1] == '\n' || len(o.partial) > longestLine {
			o.endLine()
		}
	}
}

func (o *output) endLine() {
	const kept = 10
	line := strings.TrimRight(string(o.partial), "\r\n")
	o.partial, o.latest = o.partial[:0], append(o.latest[max(len(o.latest)+1-kept, 0):], line)
	o.printLine(line)
}

func (o *output) printRuntimeText() {
	o.print(o.runtimeText)
	o.runtimeText = o.runtimeText[:0]
}

var (
	deathStart = regexp.MustCompile(`(?m)panic: |fatal error: |^SIG[A-Z]+: `)
	deathEnd   = regexp.MustCompile(`\n\n|\n\[signal |\nPC=| \[recovered|\n$`)
	pointer    = regexp.MustCompile(`0x[0-9a-f]{7,}`)
)

// ending is given the status that the program has reported, if it has, and that of its process.
func (o *output) ending(exit *int, status int, hasHung bool) *Ending {
	e := &Ending{Status: status, HasHung: hasHung}
	switch start := deathStart.FindIndex(o.runtimeText); {
	case exit != nil:
		e.Status = *exit
	case start != nil:
		text := string(o.runtimeText[start[0]:])
		e.Death = pointer.ReplaceAllString(deathEnd.Split(text, 2)[0], "0x…")
		e.Stacks, o.runtimeText = goruntime.ParseDump(text), o.runtimeText[:start[0]]
	case status < 0:
		e.Death = "its process was killed from outside the simulation, as for want of memory"
	}
	if e.Death == "" || !bytes.Contains(o.runtimeText, []byte("0x")) { // Such as the bounds of a stack, which differ between runs.
		o.printRuntimeText()
	}
	if len(o.partial) > 0 {
		o.endLine()
	}
	e.LastOutput = o.latest
	return e
}
