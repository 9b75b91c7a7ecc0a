package shrink

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
)

var (
	wordPattern = regexp.MustCompile(`[\pL\pN_]+`)
	// valuePattern matches a UUID, an address, a duration or a number.
	valuePattern = regexp.MustCompile(`(?i)\b([0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|0x[0-9a-f]+|(\d+(\.\d+)?(ns|µs|ms|s|m|h)?)+)\b`)
)

// Signature is equal for failures that are the same but for numbers, and for
// which process played which part.
func Signature(err error, names []string) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if b, ok := errors.AsType[*judge.Blame](err); ok && b.Role == judge.ProcessRole {
		text = b.Err.Error()
	} else if ok {
		text = b.Role + " " + b.Err.Error()
	}
	for _, name := range slices.SortedFunc(slices.Values(names), func(a, b string) int { return len(b) - len(a) }) {
		if wordPattern.FindString(name) != name { // Such as broker-east.
			text = strings.ReplaceAll(text, name, "*")
		}
	}
	return placeOfPanic(err) + wordPattern.ReplaceAllStringFunc(valuePattern.ReplaceAllString(text, "*"), func(word string) string {
		if slices.Contains(names, word) {
			return "*"
		}
		return form.Of(word)
	})
}

// placeOfPanic is a function, since many panics have the same words.
func placeOfPanic(err error) string {
	if p, ok := errors.AsType[*machine.PanicError](err); ok {
		if i := slices.IndexFunc(p.Frames, func(f goruntime.Frame) bool { return !f.IsStandard() }); i >= 0 {
			return p.Frames[i].Function + ": "
		}
	}
	return ""
}
