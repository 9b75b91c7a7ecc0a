package trace

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
)

// shortIDs names the ids in nodes' names and data: one from UniqueID by its
// process and number, and a random one by the order in which they appear. A
// process that starts again counts from 1 again, so a name that is taken gets a prime.
type shortIDs struct {
	owners map[int64]string  // by session
	names  map[string]string // by id
	uses   map[string]int    // of each name, less its primes
	random int               // how many have appeared
}

func newShortIDs(owners map[int64]string) *shortIDs {
	return &shortIDs{owners: owners, names: make(map[string]string), uses: make(map[string]int)}
}

// ownPID is in the data of a recipe's contender, and would differ in a replay.
var ownPID = "pid=" + strconv.Itoa(os.Getpid()) + `"`

func (s *shortIDs) shorten(text string) string {
	text = strings.ReplaceAll(text, ownPID, `pid=<pid>"`)
	return describe.IDPattern.ReplaceAllStringFunc(text, s.name)
}

func (s *shortIDs) name(id string) string {
	if s.names[id] == "" {
		stem := s.newStem(id)
		s.names[id] = "<" + stem + strings.Repeat("'", s.uses[stem]) + ">"
		s.uses[stem]++
	}
	return s.names[id]
}

func (s *shortIDs) newStem(id string) string {
	session, _ := strconv.ParseInt(id[:16], 16, 64)
	if owner, known := s.owners[session]; known {
		number, _ := strconv.ParseUint(id[16:], 16, 64)
		return fmt.Sprintf("%s%d", owner, number)
	}
	s.random++
	return fmt.Sprintf("id%d", s.random)
}
