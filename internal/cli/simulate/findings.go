package simulate

import (
	"bytes"
	_ "embed"
	"encoding/json"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/zksim/zksim/internal/sim/trace"
	"github.com/zksim/zksim/sim"
)

// Findings is what a search has come to.
type Findings struct {
	sim.Result
	Package       string
	IsInterrupted bool
	// Replay gives the command that repeats a failure.
	Replay func(token string) string
}

// finding is one kind of failure.
type finding struct {
	Error   string    `json:"error"`
	Token   string    `json:"token,omitempty"`
	Replay  string    `json:"replay,omitempty"`
	Trace   sim.Trace `json:"trace"`
	Tree    string    `json:"tree"`
	Details string    `json:"details,omitempty"`
	Page    string    `json:"-"`
}

func (f *Findings) list() []finding {
	all := []finding{}
	for _, failure := range f.Failures {
		next := finding{failure.Err.Error(), failure.Token, "", failure.Trace, failure.Tree, failure.Details, string(failure.HTML())}
		if failure.Token != "" {
			next.Replay = f.Replay(failure.Token)
		}
		all = append(all, next)
	}
	return all
}

type advice struct {
	sim.Advice
	Replay string `json:"replay"`
}

func (f *Findings) advice() (all []advice) {
	for _, piece := range f.Advice {
		all = append(all, advice{piece, f.Replay(piece.Token)})
	}
	return all
}

func (f *Findings) verdict() string {
	switch {
	case len(f.Failures) > 0:
		return "fail"
	case f.IsInterrupted:
		return "interrupted"
	}
	return "pass"
}

// Text ends with the list, which is what stays on a screen.
func (f *Findings) Text() string {
	var text strings.Builder
	if len(f.Failures) == 0 {
		fmt.Fprintf(&text, "%s\n%s: no failure in %v\n", f.Coverage.Table(), f.verdict(), f.Result)
		for _, piece := range f.advice() {
			fmt.Fprintf(&text, "advice: %v\n   show it: %s\n", piece.Advice, piece.Replay)
		}
		return text.String()
	}
	for i, failure := range f.Failures {
		fmt.Fprintf(&text, "=== %d of %d: %v\n", i+1, len(f.Failures), failure)
	}
	fmt.Fprintf(&text, "searched: %v\n\nFAIL: %s of failure\n", f.Result, trace.Plural(len(f.Failures), "kind"))
	for i, found := range f.list() {
		fmt.Fprintf(&text, "%d. %s\n", i+1, trace.OneLine(found.Error))
		if found.Replay != "" {
			fmt.Fprintf(&text, "   replay: %s\n", found.Replay)
		}
	}
	return text.String()
}

// WriteJSON writes one object.
func (f *Findings) WriteJSON(to io.Writer) error {
	return json.NewEncoder(to).Encode(struct {
		Package        string            `json:"package"`
		Verdict        string            `json:"verdict"`
		Seed           uint64            `json:"seed"`
		Runs           int               `json:"runs"`
		FailedRuns     int               `json:"failedRuns"`
		Steps          int               `json:"steps"`
		Faults         map[sim.Fault]int `json:"faults"`
		VirtualSeconds float64           `json:"virtualSeconds"`
		Coverage       sim.Coverage      `json:"coverage"`
		LeftOut        sim.LeftOut       `json:"leftOut,omitzero"`
		Known          map[string]int    `json:"known,omitempty"`
		Advice         []advice          `json:"advice,omitempty"`
		Failures       []finding         `json:"failures"`
	}{f.Package, f.verdict(), f.Seed, f.Runs, f.FailedRuns, f.Steps, f.Faults, f.VirtualTime.Seconds(), f.Coverage, f.LeftOut, f.Known, f.advice(), f.list()})
}

//go:embed findings.html
var pageSource string

// HTML is one web page that loads nothing else.
func (f *Findings) HTML() []byte {
	if len(f.Failures) == 0 {
		return f.Result.HTML()
	}
	page := struct {
		Package, Kinds, Searched string
		Failures                 []finding
	}{f.Package, trace.Plural(len(f.Failures), "kind"), f.String(), f.list()}
	var out bytes.Buffer
	if err := template.Must(template.New("findings").Parse(pageSource)).Execute(&out, page); err != nil {
		panic(err) // The template is ours.
	}
	return out.Bytes()
}
