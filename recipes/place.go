package recipes

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// A contender's node is named "_c_", an id, a marker and a sequence number.
// zk.Lock, Curator and kazoo can all read a name whose marker ends in "-lock-".
const (
	idPrefix        = "_c_"
	exclusiveMarker = "-lock-"
	sharedMarker    = "-read-lock-"
	sequenceDigits  = 10

	kazooExclusiveMarker = "__lock__"
	kazooSharedMarker    = "__rlock__"
)

// place is a contender's position in line.
type place struct {
	name     string
	sequence int64
	shared   bool
}

// splitSequence takes the number off a sequential node's name. It fails once the
// counter has run out: a server then repeats its last number, or adds a minus.
func splitSequence(name string) (stem string, sequence int64, ok bool) {
	cut := len(name) - sequenceDigits
	if cut < 0 {
		return "", 0, false
	}
	for _, digit := range []byte(name[cut:]) {
		if digit < '0' || digit > '9' {
			return "", 0, false
		}
		sequence = sequence*10 + int64(digit-'0')
	}
	return name[:cut], sequence, sequence < math.MaxInt32
}

// parsePlace reads a contender's name. It fails for any other.
func parsePlace(name string) (place, bool) {
	stem, sequence, ok := splitSequence(name)
	shared := strings.HasSuffix(stem, sharedMarker) || strings.HasSuffix(stem, kazooSharedMarker)
	contends := shared || strings.HasSuffix(stem, exclusiveMarker[1:]) || strings.HasSuffix(stem, kazooExclusiveMarker)
	return place{name, sequence, shared}, ok && contends
}

// lineUp returns the contenders among names, first to last.
func lineUp(names []string) []place {
	var line []place
	for _, name := range names {
		if p, ok := parsePlace(name); ok {
			line = append(line, p)
		}
	}
	slices.SortFunc(line, bySequence)
	return line
}

func bySequence(a, b place) int { return cmp.Compare(a.sequence, b.sequence) }

// outlook is the line as one contender sees it.
type outlook struct {
	ahead     int   // how many earlier contenders it cannot share with
	near, far place // the last of those, and the one before it
	followed  bool  // somebody came later
}

func (p place) survey(names []string) (o outlook) {
	o.near.sequence, o.far.sequence = -1, -1
	for _, name := range names {
		other, ok := parsePlace(name)
		if ok && other.sequence > p.sequence {
			o.followed = true
		}
		if !ok || other.sequence >= p.sequence || other.shared && p.shared {
			continue
		}
		o.ahead++
		if other.sequence > o.near.sequence {
			o.near, o.far = other, o.near
		} else if other.sequence > o.far.sequence {
			o.far = other
		}
	}
	return o
}
