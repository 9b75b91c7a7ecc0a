package sim

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"
)

// tokenVersion changes whenever the same choices would make a different run.
const tokenVersion = "z1"

// token is a run, as its departures from the plainest schedule.
type token struct {
	setting
	overlaid   bool
	dice       uint64
	length     int
	digest     uint64 // of the steps and the failure
	departures []departure
}

type departure struct {
	at int
	choice
}

const (
	flagStock = 1 << iota
	flagOverlaid
	flagLimits
	flagBits = iota
)

func newToken(s setting, overlaid bool, o *outcome) *token {
	t := &token{setting: s, overlaid: overlaid, dice: o.dice, length: len(o.choices), digest: o.digest()}
	for at, c := range o.choices {
		if c.pick != 0 {
			t.departures = append(t.departures, departure{at, c})
		}
	}
	return t
}

func (o *outcome) digest() uint64 {
	sum := uint64(crc32.ChecksumIEEE([]byte(signature(o.err, o.names))))
	for _, c := range o.choices {
		sum = mix(sum ^ uint64(c.shape)<<32 ^ uint64(c.actor()))
	}
	return sum & (1<<28 - 1)
}

func (t *token) String() string {
	var body []byte
	put := func(values ...uint64) {
		for _, v := range values {
			body = binary.AppendUvarint(body, v)
		}
	}
	flags := uint64(t.members) << flagBits
	if t.stock {
		flags |= flagStock
	}
	if t.overlaid {
		flags |= flagOverlaid
	}
	if t.stuckAfter != defaultStuckAfter || t.stepLimit != defaultStepLimit {
		flags |= flagLimits
	}
	put(flags, uint64(t.length), t.digest)
	if t.overlaid {
		put(t.dice)
	}
	if flags&flagLimits != 0 {
		put(uint64(t.stuckAfter), uint64(t.stepLimit))
	}
	last := 0
	for _, d := range t.departures {
		put(uint64(d.at-last), uint64(max(d.pick, 0)))
		if last = d.at; d.pick < 0 {
			put(uint64(d.fault)<<2|uint64(d.ways), uint64(d.who), uint64(d.span/time.Microsecond))
		}
	}
	body = binary.BigEndian.AppendUint16(body, uint16(crc32.ChecksumIEEE(body)))
	return tokenVersion + base64.RawURLEncoding.EncodeToString(body)
}

func parseToken(text string) (*token, error) {
	text = strings.TrimSpace(text)
	encoded, ok := strings.CutPrefix(text[strings.LastIndexByte(text, '.')+1:], tokenVersion)
	if !ok {
		return nil, fmt.Errorf("%w: %q is not a token of this version of zksim, whose tokens start with %s", ErrStaleToken, text, tokenVersion)
	}
	body, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	end := len(body) - 2
	if err != nil || end < 0 || binary.BigEndian.Uint16(body[end:]) != uint16(crc32.ChecksumIEEE(body[:end])) {
		return nil, fmt.Errorf("the token %q is damaged; was it copied whole?", text)
	}
	t, err := decodeToken(body[:end])
	if err != nil {
		return nil, fmt.Errorf("the token %q is damaged: %w", text, err)
	}
	return t, nil
}

func decodeToken(body []byte) (t *token, err error) {
	next := func(limit uint64) uint64 {
		v, n := binary.Uvarint(body)
		if n <= 0 || v > limit {
			body, err = nil, errors.New("a number is missing or out of range")
			return 0
		}
		body = body[n:]
		return v
	}
	const count = 1<<31 - 1
	flags := next(count)
	t = &token{
		setting:  setting{int(flags >> flagBits), flags&flagStock != 0, defaultStuckAfter, defaultStepLimit},
		overlaid: flags&flagOverlaid != 0, length: int(next(count)), digest: next(count),
	}
	if t.overlaid {
		t.dice = next(1<<64 - 1)
	}
	if flags&flagLimits != 0 {
		t.stuckAfter, t.stepLimit = time.Duration(next(uint64(longestSpan))), int(next(1<<62))
	}
	for at := 0; len(body) > 0; {
		at += int(next(count))
		d := departure{at, choice{pick: int32(next(count))}}
		if d.pick == 0 {
			code := next(uint64(Expire)<<2 | 3)
			d.pick, d.step = -1, step{kind: StepFault, fault: Fault(code >> 2), ways: ways(code & 3), who: int32(next(count))}
			if d.span = time.Duration(next(uint64(longestSpan/time.Microsecond))) * time.Microsecond; d.fault == 0 {
				d.kind = StepTime
			}
		}
		t.departures = append(t.departures, d)
	}
	return t, errors.Join(err, t.validate())
}
