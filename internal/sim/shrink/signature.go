package shrink

import (
	"errors"
	"regexp"
	"slices"

	"github.com/zksim/zksim/internal/sim/judge"
)

var (
	wordPattern   = regexp.MustCompile(`[\pL\pN_]+`)
	numberPattern = regexp.MustCompile(`\pN`)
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
	return wordPattern.ReplaceAllStringFunc(text, func(word string) string {
		if numberPattern.MatchString(word) || slices.Contains(names, word) {
			return "?"
		}
		return word
	})
}
