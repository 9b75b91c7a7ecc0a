// Package rules finds mistakes in the use of ZooKeeper from a run's history alone. A [Ledger] folds the
// events, and each rule is a function of that and of the [Norms] of a run with no fault. It has no
// goroutine, lock or clock.
package rules

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/form"
)

// Rule is the name of one, as users type it.
type Rule string

// The rules that can fail a run.
const (
	LostRegistration Rule = "lost-registration"
	BlockingOrphan   Rule = "blocking-orphan"
	WaitsForGoneNode Rule = "waits-for-gone-node"
	ForeignDelete    Rule = "foreign-delete"
)

// The rules that are only ever advice.
const (
	UndoneWrite    Rule = "undone-write"
	FormerHolder   Rule = "former-holder"
	DroppedRead    Rule = "dropped-read"
	LostWatch      Rule = "lost-watch"
	LeakedSessions Rule = "leaked-sessions"
	BusyLoop       Rule = "busy-loop"
	UnprovokedExit Rule = "unprovoked-exit"
)

var cures = map[Rule]string{
	LostRegistration: "Watch the node, and make it again whenever it goes; NodeExists may mean the node of an earlier session.",
	BlockingOrphan:   "After any error, find the process's own nodes and delete them, until that has succeeded; or close the session.",
	WaitsForGoneNode: "Wait only if the call that sets the watch has found the node; otherwise try again at once.",
	ForeignDelete:    "Give each holder a node with a name of its own, as a sequential one has, and delete only that.",
	UndoneWrite:      "Give the write the version that was read, and read again after an error.",
	FormerHolder:     "Make the write in a multi that checks the holder's own sequential node.",
	DroppedRead:      "Repeat a read that fails, unless it says that the node has gone.",
	LostWatch:        "Set the watch again after every event, that of an expiry too, and until the call succeeds.",
	LeakedSessions:   "Close a client before replacing it; go-zookeeper reconnects by itself.",
	BusyLoop:         "Wait for a watch, or pause between attempts.",
	UnprovokedExit:   "Keep a service running, or retry what has failed.",
}

// Validate names the rules there are, if r is none.
func (r Rule) Validate() error {
	if cures[r] == "" {
		return fmt.Errorf("there is no rule %q; the rules are %s", r, slices.Sorted(maps.Keys(cures)))
	}
	return nil
}

// Exemption turns a rule off.
type Exemption struct {
	Rule Rule
	Path string // a pattern for path.Match; it covers the nodes below too. If empty, it covers all.
}

// Validate names what is wrong with e.
func (e Exemption) Validate() error {
	if _, err := path.Match(e.Path, ""); err != nil || e.Path != "" && (e.Path[0] != '/' || path.Clean(e.Path) != e.Path) {
		return fmt.Errorf("%q is no path, nor a pattern such as /services/*", e.Path)
	}
	return e.Rule.Validate()
}

func (e Exemption) covers(f *Finding) bool {
	if e.Rule != f.Rule || e.Path == "" || e.Path == "/" {
		return e.Rule == f.Rule
	}
	for node := f.Path; len(node) > 1; node = path.Dir(node) {
		if matches, _ := path.Match(e.Path, node); matches {
			return true
		}
	}
	return false
}

// ErrBroken is in every [Finding].
var ErrBroken = errors.New("a built-in rule is broken")

// Finding is a breach of a rule.
type Finding struct {
	Rule Rule
	Text string
	Path string // of the node, or of the line that it is in; empty if it concerns none
	Call Call   // at which the code has gone wrong

	isSure bool // no correct program is known to look like this
}

func (f *Finding) Error() string { return fmt.Sprintf("%s: %s", f.Rule, f.Text) }

func (f *Finding) Unwrap() error { return ErrBroken }

// Remedy names the usual cure, and the way to turn the rule off.
func (f *Finding) Remedy() string {
	option, flag := fmt.Sprintf("%q", f.Rule), string(f.Rule)
	if f.Path != "" {
		pattern := strings.NewReplacer(`\`, `\\`, "[", `\[`, "?", `\?`).Replace(form.Of(f.Path))
		option = fmt.Sprintf("%s, %q", option, pattern)
		flag = "'" + strings.ReplaceAll(flag+":"+pattern, "'", `'\''`) + "'"
	}
	return fmt.Sprintf("%s\nIf the code is right, add sim.IgnoreRule(%s), or give zksim simulate --ignore %s.", cures[f.Rule], option, flag)
}
