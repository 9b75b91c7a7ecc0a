package search

import (
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/shrink"
)

// tokenVersion changes whenever the same choices would make a different run.
const tokenVersion = "z4"

// token is a run, as its departures from the plainest schedule.
type token struct {
	sched.Setting
	overlaid bool
	machine.Plan
	length     int
	digest     uint64 // of the steps and the failure
	departures []departure
}

type departure struct {
	at int
	sched.Step
	pick int32
}

const (
	flagStock = 1 << iota
	flagOverlaid
	flagLimits
	flagNoLeaks
	flagRetirements
	flagInstant
	flagQuirks
	flagBits = iota
)

func newToken(s sched.Setting, overlaid bool, o *sched.Outcome) *token {
	t := &token{Setting: s, overlaid: overlaid, Plan: o.Plan, length: len(o.Choices), digest: digest(o)}
	for at, c := range o.Choices {
		if c.Pick != 0 {
			t.departures = append(t.departures, departure{at, c.Step, c.Pick})
		}
	}
	return t
}

// complete adds what no token holds.
func (t *token) complete(given sched.Setting) {
	t.Server, t.Rules.Exempt, t.EnforcesRules = given.Server, given.Rules.Exempt, given.EnforcesRules
}

// lastDeparture is the step after which all are the plainest.
func (t *token) lastDeparture() int {
	if len(t.departures) == 0 {
		return 0
	}
	return t.departures[len(t.departures)-1].at
}

func digest(o *sched.Outcome) uint64 {
	sum := uint64(crc32.ChecksumIEEE([]byte(shrink.Signature(o.Err, o.Names))))
	for _, c := range o.Choices {
		sum = form.Mix(sum ^ uint64(c.Shape)<<32 ^ uint64(c.Actor()))
	}
	return sum & (1<<28 - 1)
}

func limitsOf(s sched.Setting) [5]uint64 {
	return [...]uint64{uint64(s.StuckAfter), uint64(s.StepLimit), uint64(s.ServiceTime), uint64(s.EventuallyWithin), uint64(s.ExtraTime)}
}

func (t *token) String() string {
	var body []byte
	put := func(values ...uint64) {
		for _, v := range values {
			body = binary.AppendUvarint(body, v)
		}
	}
	flags := uint64(t.Members+t.Layout*(server.MaxMembers+1)) << flagBits
	for flag, isSet := range map[uint64]bool{
		flagStock: t.Stock, flagOverlaid: t.overlaid, flagNoLeaks: t.NoLeaks, flagInstant: t.Instant,
		flagLimits: limitsOf(t.Setting) != limitsOf(defaultSetting), flagRetirements: len(t.Retirements) > 0,
		flagQuirks: t.overlaid && (len(t.Quirks.Only) > 0 || t.Quirks.Odds != machine.Quirks{}.Odds),
	} {
		if isSet {
			flags |= flag
		}
	}
	put(flags, uint64(t.length), t.digest)
	if t.overlaid {
		put(t.Seed)
	}
	if flags&flagLimits != 0 {
		limits := limitsOf(t.Setting)
		put(limits[:]...)
	}
	if flags&flagRetirements != 0 {
		put(uint64(len(t.Retirements)))
	}
	for _, r := range t.Retirements {
		put(uint64(r.Who), uint64(r.Wakes))
	}
	if flags&flagQuirks != 0 {
		body = append(body, t.Quirks.Odds[:]...)
		put(uint64(len(t.Quirks.Only)))
		for _, quirk := range t.Quirks.Only {
			put(uint64(quirk))
		}
	}
	last := 0
	for _, d := range t.departures {
		put(uint64(d.at-last), uint64(max(d.pick, 0)))
		last = d.at
		if d.pick < 0 {
			put(uint64(d.Slot)<<6|uint64(d.Fault)<<2|uint64(d.Ways), uint64(d.Who), encodeSpan(d.Span))
		}
	}
	body = binary.BigEndian.AppendUint16(body, uint16(crc32.ChecksumIEEE(body)))
	text := tokenVersion + base64.RawURLEncoding.EncodeToString(body)
	if t.Rules.Shown != "" {
		text += "+" + string(t.Rules.Shown)
	}
	return text
}

func parseToken(text string) (*token, error) {
	text = strings.TrimSpace(text)
	encoded, ok := strings.CutPrefix(text[strings.LastIndexByte(text, '.')+1:], tokenVersion)
	if !ok {
		return nil, fmt.Errorf("%w: %q is not a token of this version of zksim, whose tokens start with %s", ErrStaleToken, text, tokenVersion)
	}
	encoded, shown, showsAdvice := strings.Cut(encoded, "+")
	body, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	end := len(body) - 2
	if err != nil || end < 0 || showsAdvice && rules.Rule(shown).Validate() != nil || binary.BigEndian.Uint16(body[end:]) != uint16(crc32.ChecksumIEEE(body[:end])) {
		return nil, fmt.Errorf("the token %q is damaged; was it copied whole?", text)
	}
	t, err := decodeToken(body[:end])
	if err != nil {
		return nil, fmt.Errorf("the token %q is damaged: %w", text, err)
	}
	t.Rules.Shown = rules.Rule(shown)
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
	t = &token{Setting: defaultSetting, overlaid: flags&flagOverlaid != 0, length: int(next(count)), digest: next(count)}
	t.Members, t.Layout = int(flags>>flagBits)%(server.MaxMembers+1), int(flags>>flagBits)/(server.MaxMembers+1)
	t.Stock, t.NoLeaks, t.Instant = flags&flagStock != 0, flags&flagNoLeaks != 0, flags&flagInstant != 0
	if t.overlaid {
		t.Seed = next(1<<64 - 1)
	}
	if flags&flagLimits != 0 {
		span := func() time.Duration { return time.Duration(next(uint64(machine.LongestSpan))) }
		t.StuckAfter, t.StepLimit, t.ServiceTime, t.EventuallyWithin, t.ExtraTime = span(), int(next(1<<62)), span(), span(), span()
	}
	if flags&flagRetirements != 0 {
		for range next(uint64(len(body))) {
			t.Retirements = append(t.Retirements, machine.Retirement{Who: int32(next(count)), Wakes: int(next(count))})
		}
	}
	if flags&flagQuirks != 0 {
		for kind := range t.Quirks.Odds {
			t.Quirks.Odds[kind] = uint8(next(32))
		}
		for range next(uint64(len(body))) {
			t.Quirks.Only = append(t.Quirks.Only, machine.Quirk(next(count)))
		}
	}
	for at := 0; len(body) > 0; {
		at += int(next(count))
		d := departure{at: at, pick: int32(next(count))}
		if d.pick == 0 {
			code := next(count)
			d.pick, d.Step = -1, sched.Step{Kind: sched.StepFault, Fault: sched.Fault(code >> 2 & 15), Ways: sched.Ways(code & 3), Who: int32(next(count)), Slot: int32(code >> 6)}
			if d.Fault > sched.Stall {
				return nil, errors.New("a fault is of no kind")
			}
			d.Span = decodeSpan(next(uint64(2 * machine.LongestSpan)))
			if d.Fault == 0 {
				d.Kind = sched.StepTime
			}
		}
		t.departures = append(t.departures, d)
	}
	return t, errors.Join(err, t.Validate())
}

// encodeSpan is short for whole milliseconds, which most spans are.
func encodeSpan(d time.Duration) uint64 {
	if d%time.Millisecond == 0 {
		return uint64(d/time.Millisecond) << 1
	}
	return uint64(d)<<1 | 1
}

func decodeSpan(code uint64) time.Duration {
	if code&1 == 0 {
		return min(time.Duration(code>>1), machine.LongestSpan/time.Millisecond) * time.Millisecond
	}
	return time.Duration(code >> 1)
}
