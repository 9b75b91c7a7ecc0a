package trace

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/describe"
)

// shortIDs names the ids in nodes' names and data: one from UniqueID by its
// process and number, and a random one by the order in which they appear.
type shortIDs struct {
	owners map[int64]string // by session
	random map[string]string
}

// ownPID is in the data of a recipe's contender, and would differ in a replay.
var ownPID = "pid=" + strconv.Itoa(os.Getpid()) + `"`

func (s shortIDs) shorten(text string) string {
	text = strings.ReplaceAll(text, ownPID, `pid=<pid>"`)
	return describe.IDPattern.ReplaceAllStringFunc(text, s.name)
}

func (s shortIDs) name(id string) string {
	session, _ := strconv.ParseInt(id[:16], 16, 64)
	if owner, known := s.owners[session]; known {
		number, _ := strconv.ParseUint(id[16:], 16, 64)
		return fmt.Sprintf("<%s%d>", owner, number)
	}
	if s.random[id] == "" {
		s.random[id] = fmt.Sprintf("<id%d>", len(s.random)+1)
	}
	return s.random[id]
}
