// Package form reduces names and data to what stays the same from one run, or
// one round, to the next: "/locks/_c_9f3b…-lock-0000000007" to "/locks/_c_*-lock-*".
package form

// longest is how much of a text counts.
const longest = 128

// Hash identifies a form. The zero value is that of nothing.
type Hash uint64

// And adds a number.
func (h Hash) And(n uint64) Hash {
	h = (h ^ Hash(n) + 1) * 0x9e3779b97f4a7c15
	return h ^ h>>29
}

// Set holds a few hashes, as a Bloom filter with a bit for each in three lanes.
type Set uint64

// All meets every set that is not empty.
const All = ^Set(0)

const lane = 21

// Set has h alone.
func (h Hash) Set() Set { return 1<<(h%lane) | 1<<(lane+h>>20%lane) | 1<<(2*lane+h>>40%lane) }

// Meets is true if the two have a hash in common, and rarely otherwise.
func (s Set) Meets(other Set) bool {
	const mask = 1<<lane - 1
	both := s & other
	return both&mask != 0 && both>>lane&mask != 0 && both>>(2*lane) != 0
}

// HashOf identifies the form of text.
func HashOf[T string | []byte](text T) Hash {
	var room [longest]byte
	h := Hash(0)
	for _, c := range appendForm(room[:0], text) {
		h = h*131 + Hash(c)
	}
	return h.And(0)
}

// Of has a star for each number or id in text. What is not text at all is one star.
func Of(text string) string { return string(appendForm(nil, text)) }

func appendForm[T string | []byte](form []byte, text T) []byte {
	text = text[:min(len(text), longest)]
	for start := 0; start < len(text); {
		end, found := start, class(0)
		for end < len(text) && classes[text[end]] >= letter {
			found |= classes[text[end]]
			end++
		}
		switch {
		case end > start:
			form = appendWord(form, text[start:end], found)
		case classes[text[start]] == control:
			return append(form[:0], '*')
		default:
			form = append(form, text[start])
			end++
		}
		start = end
	}
	return form
}

// appendWord keeps the letters of "worker12", and none of what may be random. found has the word's classes.
func appendWord[T string | []byte](form []byte, word T, found class) []byte {
	const uuidGroup, shortestID, longestWord = 4, 8, 24
	start, numbers := len(form), 0
	followsID := start >= 2 && form[start-2] == '*' && form[start-1] == '-'
	isHex := found&letter == 0
	if isHex && (len(word) >= shortestID || len(word) >= uuidGroup && (found&digit != 0 || followsID)) {
		return append(form, '*')
	}
	if found&digit == 0 {
		return append(form, word...)
	}
	for i := range len(word) {
		switch {
		case classes[word[i]] != digit:
			form = append(form, word[i])
		case i == 0 || classes[word[i-1]] != digit:
			form = append(form, '*')
			numbers++
		}
	}
	if numbers > 1 || len(word) > longestWord {
		return append(form[:start], '*')
	}
	return form
}

// class is a kind of byte, or a set of kinds. A separator has none.
type class uint8

const (
	control class = 1 << iota
	letter
	hexLetter
	digit
)

var classes = func() (classes [256]class) {
	for c := range classes {
		switch lower := c | 0x20; {
		case c < ' ' && c != '\n' && c != '\r' && c != '\t':
			classes[c] = control
		case c >= '0' && c <= '9':
			classes[c] = digit
		case lower >= 'a' && lower <= 'f':
			classes[c] = hexLetter
		case lower >= 'a' && lower <= 'z':
			classes[c] = letter
		}
	}
	return classes
}()
