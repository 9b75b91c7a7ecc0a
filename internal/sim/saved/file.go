// Package saved keeps a failure in a form that outlasts changes to the program, and tries it again.
// Its steps and faults are named by process and call. docs/ci.md has the format.
package saved

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
)

const version = 1

// Failure is one file: a line for its Header, and one for each step.
type Failure struct {
	Header
	Steps []Step
}

// Header is what holds for the whole run.
type Header struct {
	Version   int      `json:"zksim"`
	Error     string   `json:"error"`
	Servers   int      `json:"servers"`
	Layout    int      `json:"layout,omitempty"`
	ExtraTime Duration `json:"extraTime,omitempty"`
	Seed      uint64   `json:"seed,omitempty"`
	Needs     []string `json:"needs,omitempty"` // the features whose quirks it had
}

// Step is what a process or a server does, or a fault that strikes one. With neither, messages are slow for a time.
type Step struct {
	After   Duration `json:"after,omitempty"` // the step before
	Process string   `json:"process,omitempty"`
	Server  *int32   `json:"server,omitempty"`
	Does    string   `json:"does,omitempty"`

	Fault string   `json:"fault,omitempty"`
	For   Duration `json:"for,omitempty"`
	Form  string   `json:"form,omitempty"`  // its directions, or what stands in their place
	Links string   `json:"links,omitempty"` // if it does not hit all
	Point int32    `json:"point,omitempty"` // at which a pause begins; for a crash, 1 is a loss of power
	While string   `json:"while,omitempty"` // the message that is under way, or that the run is idle
}

// Duration is written as in "1.5s".
type Duration time.Duration

// MarshalText is for package json.
func (d Duration) MarshalText() ([]byte, error) { return []byte(time.Duration(d).String()), nil }

// UnmarshalText is for package json.
func (d *Duration) UnmarshalText(text []byte) error {
	const longest = 10 * 365 * 24 * time.Hour
	parsed, err := time.ParseDuration(string(text))
	if err == nil && (parsed < 0 || parsed > longest) {
		return fmt.Errorf("%s is not from zero to ten years", text)
	}
	*d = Duration(parsed)
	return err
}

// Bytes is the file.
func (f *Failure) Bytes() []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(f.Header) // These types always encode.
	for _, step := range f.Steps {
		_ = encoder.Encode(step)
	}
	return text.Bytes()
}

// Parse reads a file.
func Parse(text []byte) (*Failure, error) {
	f := new(Failure)
	decoder := json.NewDecoder(bytes.NewReader(bytes.TrimPrefix(text, []byte("\ufeff"))))
	if err := decoder.Decode(&f.Header); err != nil {
		return nil, fmt.Errorf("its first line: %w", err)
	}
	switch {
	case f.Version > version:
		return nil, fmt.Errorf("it is of version %d, and this zksim reads up to %d; update zksim", f.Version, version)
	case f.Version < 1:
		return nil, errors.New(`its first line has no "zksim" version`)
	}
	decoder.DisallowUnknownFields()
	for {
		var step Step
		err := decoder.Decode(&step)
		if errors.Is(err, io.EOF) {
			return f, nil
		}
		if err := cmp.Or(err, step.validate()); err != nil {
			return nil, fmt.Errorf("step %d: %w", len(f.Steps)+1, err)
		}
		f.Steps = append(f.Steps, step)
	}
}

func (s *Step) validate() error {
	if s.Fault == "" {
		return nil
	}
	kind, ok := kindNamed(s.Fault)
	if !ok {
		return fmt.Errorf("%q is no kind of fault", s.Fault)
	}
	if _, ok := waysNamed(kind, s.Form); !ok {
		return fmt.Errorf("%q is no form of %v", s.Form, kind)
	}
	if s.Point < 0 || s.Server != nil && *s.Server < 0 || kind.HasSpan() && s.For == 0 {
		return fmt.Errorf("a %v lacks its length, or has a negative number", kind)
	}
	return nil
}
