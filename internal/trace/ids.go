package trace

import (
	"fmt"
	"regexp"
	"strconv"
)

var idPattern = regexp.MustCompile(`[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// shortIDs names the ids in nodes' names and data: one from UniqueID by its
// process and number, and a random one by the order in which they appear.
type shortIDs struct {
	owners map[int64]string // by session
	random map[string]string
}

func (s shortIDs) shorten(text string) string { return idPattern.ReplaceAllStringFunc(text, s.name) }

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
