package recipes

import (
	"math"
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

// splitSequence takes the number off a sequential node's name.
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
	return name[:cut], sequence, true
}

// parsePlace reads a contender's name. It fails for any other, and for one made
// after the counter ran out: a server then repeats its last number or adds a minus.
func parsePlace(name string) (place, bool) {
	stem, sequence, ok := splitSequence(name)
	shared := strings.HasSuffix(stem, sharedMarker) || strings.HasSuffix(stem, kazooSharedMarker)
	contends := shared || strings.HasSuffix(stem, exclusiveMarker[1:]) || strings.HasSuffix(stem, kazooExclusiveMarker)
	return place{name, sequence, shared}, ok && contends && sequence < math.MaxInt32
}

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
