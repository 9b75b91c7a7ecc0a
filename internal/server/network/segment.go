package network

import (
	"bytes"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/zksim/zksim/internal/protocol/form"
)

// segment is what reaches a process from another in one move. Unless it is
// recut, that is all that was sent within a step.
type segment struct {
	Envelope
	data  []byte
	last  bool // FIN
	reset bool // RST, which carries nothing else
	step  uint64
}

// plainBytes is the protocol of links between processes.
type plainBytes struct{}

func (plainBytes) Compare(_, _ Message) int { return 0 }

func (plainBytes) Footprint(Message) Access { return FullAccess }

func (plainBytes) Traits(d Direction, m Message) Traits {
	hasData := len(m.(*segment).data) > 0
	return Traits{Shape: 1<<15 | uint32(d), IsWrite: hasData, IsCall: hasData}
}

func (plainBytes) Site(d Direction, m Message) Site {
	line, _, _ := bytes.Cut(m.(*segment).data, []byte("\n"))
	return Site{Form: form.HashOf(line).And(uint64(d)), Reads: form.All, Writes: form.All}
}

func (plainBytes) Describe(_ Direction, m Message) string {
	const longest = 60
	s := m.(*segment)
	line, _, _ := bytes.Cut(s.data, []byte("\n"))
	line = bytes.TrimSuffix(line, []byte("\r"))
	text := fmt.Sprintf("%.*q", longest, line)
	switch {
	case s.reset:
		return "connection reset"
	case len(s.data) == 0:
		return "connection closed"
	case len(line) == 0 || !utf8.Valid(line) || bytes.ContainsFunc(line, unicode.IsControl):
		text = fmt.Sprintf("%d bytes", len(s.data))
	}
	if s.last {
		text += ", and closes"
	}
	return text
}
