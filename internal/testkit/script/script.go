// Package script is the language of the conformance cases. A case is a text
// file of steps, each followed, indented, by what a real ZooKeeper answered:
//
//	# A data watch fires once.
//	b get /cfg watch
//		"v0" {czxid=2 mzxid=2 pzxid=2 length=2}
//	a multi; set /cfg "v1" version=0; create /log- sequential
//		...
//		b hears NodeDataChanged /cfg
//
// A step is an actor, a verb, a path, quoted data, and options. Operations
// after a semicolon are its parts. Each actor has a session of its own. A path
// that starts with a slash lies under the case's root.
// What a verb means is up to the [Player].
package script

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
)

// Case is one story.
type Case struct {
	Name  string
	Steps []Step
}

// Step is one line of a case, and its answer.
type Step struct {
	Op
	Actor   string
	Text    string
	Comment string // the lines before it
	Answer  []string
}

// Player carries out a step, and describes all that followed from it. An error
// means that the case cannot go on; what the server refuses is an answer.
type Player func(Step) ([]string, error)

// Load reads the cases in the files that match pattern, and names each by its path.
func Load(files fs.FS, pattern string) ([]Case, error) {
	names, err := fs.Glob(files, pattern)
	if err != nil || len(names) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("no case matches %s", pattern))
	}
	cases := make([]Case, len(names))
	for i, name := range names {
		text, err := fs.ReadFile(files, name)
		if err != nil {
			return nil, err
		}
		if cases[i], err = Parse(name, string(text)); err != nil {
			return nil, err
		}
	}
	return cases, nil
}

// Parse reads a case.
func Parse(name, text string) (Case, error) {
	c, comment, number := Case{Name: name}, "", 0
	for line := range strings.Lines(text) {
		number++
		switch trimmed := strings.TrimSpace(line); {
		case trimmed == "" || line[0] == '#':
			comment += trimmed + "\n"
		case line[0] == '\t' && len(c.Steps) > 0:
			last := &c.Steps[len(c.Steps)-1]
			last.Answer = append(last.Answer, trimmed)
		default:
			step, err := ParseStep(trimmed)
			if err != nil {
				return c, fmt.Errorf("%s:%d: %w", name, number, err)
			}
			step.Comment, comment = comment, ""
			c.Steps = append(c.Steps, step)
		}
	}
	return c, nil
}

// String is the text that Parse reads.
func (c Case) String() string {
	var text strings.Builder
	for _, step := range c.Steps {
		text.WriteString(step.Comment + strings.Join(append([]string{step.Text}, step.Answer...), "\n\t") + "\n")
	}
	return text.String()
}

// Record returns c with the answers that play gives.
func (c Case) Record(play Player) (_ Case, err error) {
	c.Steps = slices.Clone(c.Steps)
	for i, step := range c.Steps {
		if c.Steps[i].Answer, err = play(step); err != nil {
			return c, fmt.Errorf("%s: %s: %w", c.Name, step.Text, err)
		}
	}
	return c, nil
}

// Mismatch is a step that was answered otherwise than its case says.
type Mismatch struct {
	Step
	Number int // from one
	Got    []string
}

func (m Mismatch) String() string {
	const next = "\n      "
	return fmt.Sprintf("step %d: %s\nwant: %s\n got: %s", m.Number, m.Text, strings.Join(m.Answer, next), strings.Join(m.Got, next))
}

// Check plays c up to the first mismatch, after which the rest would mean little.
func (c Case) Check(play Player) (*Mismatch, error) {
	for i, step := range c.Steps {
		got, err := play(step)
		if err != nil {
			return nil, fmt.Errorf("%s: %s: %w", c.Name, step.Text, err)
		}
		if !slices.Equal(got, step.Answer) {
			return &Mismatch{step, i + 1, got}, nil
		}
	}
	return nil, nil
}

// Verify is Check, with a mismatch as the error.
func (c Case) Verify(play Player) error {
	m, err := c.Check(play)
	if m != nil {
		return fmt.Errorf("%s: %v", c.Name, m)
	}
	return err
}

// Rewrite is Record, and also saves the result to the file that c is named after.
func (c Case) Rewrite(play Player) (Case, error) {
	c, err := c.Record(play)
	if err != nil {
		return c, err
	}
	return c, os.WriteFile(c.Name, []byte(c.String()), 0o644)
}
