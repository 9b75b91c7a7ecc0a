package trace

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// printable escapes what could drive a terminal. It keeps line breaks.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// OneLine is printable for text that must not pass for a further step.
func OneLine(text string) string { return strings.ReplaceAll(printable(text), "\n", `\n`) }

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
