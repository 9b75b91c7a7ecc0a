package recipes

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A contender's node is named "_c_", an id, a marker and a sequence number.
// zk.Lock, Curator and kazoo can all read a name whose marker ends in "-lock-".
const (
	idPrefix        = "_c_"
	exclusiveMarker = "-lock-"
	sharedMarker    = "-read-lock-"
	entrantMarker   = "-at-lock-" // at a DoubleBarrier
	permitsMarker   = "-of-"      // and a semaphore's number, before exclusiveMarker
	sequenceDigits  = 10

	kazooExclusiveMarker = "__lock__"
	kazooSharedMarker    = "__rlock__"
)

// position is where a contender is in line.
type position struct {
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

// parsePosition reads a contender's name. It fails for any other.
func parsePosition(name string) (position, bool) {
	stem, sequence, ok := splitSequence(name)
	shared := strings.HasSuffix(stem, sharedMarker) || strings.HasSuffix(stem, kazooSharedMarker)
	contends := shared || strings.HasSuffix(stem, exclusiveMarker[1:]) || strings.HasSuffix(stem, kazooExclusiveMarker)
	return position{name, sequence, shared}, ok && contends
}

// permits is among how many holders p is willing to be. A name with no number is of an exclusive
// lock, or of a reader, which shares only with readers.
func (p position) permits() int {
	stem, ok := strings.CutSuffix(p.name[:len(p.name)-sequenceDigits], exclusiveMarker)
	start := strings.LastIndex(stem, permitsMarker)
	if !ok || start < 0 {
		return 1
	}
	permits, _ := strconv.Atoi(stem[start+len(permitsMarker):])
	return max(permits, 1)
}

// holders is how many at the head of a sorted line have nobody to wait for.
func holders(line []position) int {
	limit, allShared := math.MaxInt, true
	for ahead, p := range line {
		limit, allShared = min(limit, p.permits()), allShared && p.shared
		if ahead >= limit && !allShared {
			return ahead
		}
	}
	return len(line)
}

// sortedContenders returns the contenders among names, first to last.
func sortedContenders(names []string) []position {
	var line []position
	for _, name := range names {
		if p, ok := parsePosition(name); ok {
			line = append(line, p)
		}
	}
	slices.SortFunc(line, bySequence)
	return line
}

func bySequence(a, b position) int { return cmp.Compare(a.sequence, b.sequence) }

// lineView is the line as one contender sees it.
type lineView struct {
	ahead        int      // how many earlier contenders it cannot share with
	near, far    position // the last of those, and the one before it
	hasSuccessor bool     // somebody came later
}

func (p position) viewOf(names []string) (view lineView) {
	view.near.sequence, view.far.sequence = -1, -1
	for _, name := range names {
		other, ok := parsePosition(name)
		if ok && other.sequence > p.sequence {
			view.hasSuccessor = true
		}
		if !ok || other.sequence >= p.sequence || other.shared && p.shared {
			continue
		}
		view.ahead++
		if other.sequence > view.near.sequence {
			view.near, view.far = other, view.near
		} else if other.sequence > view.far.sequence {
			view.far = other
		}
	}
	return view
}
