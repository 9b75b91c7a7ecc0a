package rules

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
)

// Moment is all else that a rule goes by.
type Moment struct {
	Now       time.Duration
	Processes []Process
	Exempt    []Exemption
	// Norms is called only if something is suspect, since they take a run to get.
	Norms func() *Norms
}

func (m Moment) isAtWork(l *life) bool { return l != nil && !l.isDead && m.Processes[l.who].IsAtWork }

func (m Moment) name(l *life) string { return m.Processes[l.who].Name }

// inquiry is one application of the rules.
type inquiry struct {
	*Ledger
	Moment
	since time.Duration // what lasts has been so from then on
	found []*Finding
}

// report takes paths for the arguments that start with a slash.
func (q *inquiry) report(f Finding, format string, words ...string) {
	args := make([]any, len(words))
	for i, word := range words {
		args[i] = word
		if strings.HasPrefix(word, "/") {
			args[i] = describe.Path(word)
		}
	}
	f.Text = fmt.Sprintf(format, args...)
	if !slices.ContainsFunc(q.Exempt, func(e Exemption) bool { return e.covers(&f) }) {
		q.found = append(q.found, &f)
	}
}

func (q *inquiry) firstSure() *Finding {
	for _, f := range q.found {
		if f.isSure {
			return f
		}
	}
	return nil
}

// misstep is something that was wrong as it happened.
type misstep struct {
	rule          Rule
	culprit       *life
	victim        *life
	path, holding string
	kind          kind
	call          Call
	isVersioned   bool
}

func (g *Ledger) noteMisstep(m misstep) {
	const kept = 32 // of each rule
	count := 0
	for _, other := range g.missteps {
		if other.rule == m.rule && other.path == m.path && other.isVersioned == m.isVersioned {
			return
		}
		if other.rule == m.rule {
			count++
		}
	}
	if count < kept || m.rule == ForeignDelete {
		g.missteps = append(g.missteps, &m)
	}
}

// Missteps counts what [Ledger.Misstep] looks at, so that it need be asked only of something new.
func (g *Ledger) Missteps() int { return len(g.missteps) }

// Misstep is the first thing that has surely been done wrong, or nil.
func (g *Ledger) Misstep(m Moment) *Finding {
	q := &inquiry{Ledger: g, Moment: m}
	q.foreignDeletes()
	return q.firstSure()
}

// Neglect is the first thing that has been left wrong from a time until now, and surely is a fault if it stays so; or nil.
func (g *Ledger) Neglect(m Moment, since time.Duration) *Finding {
	q := &inquiry{Ledger: g, Moment: m, since: since}
	q.neglects()
	return q.firstSure()
}

func (q *inquiry) neglects() {
	q.blockingOrphans()
	q.waitsForGoneNodes()
	q.lostRegistrations()
}

// patience is how long something must have stayed wrong to be worth advice.
const patience = 20 * time.Second

// Advice is all that looks wrong at the end of a run, by any rule.
func (g *Ledger) Advice(m Moment) []*Finding {
	q := &inquiry{Ledger: g, Moment: m, since: m.Now - patience}
	q.foreignDeletes()
	q.slips()
	if q.since >= g.calmFrom {
		q.neglects()
		q.symptoms()
	}
	return q.found
}
