package recipes

import (
	"bytes"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// maxRelistings bounds how often a group is listed again because a node has gone
// before it was read. In a busy group that could go on for ever.
const maxRelistings = 3

// latestNodes returns each member's node, by the member's name.
func latestNodes(nodes []string) map[string]position {
	latest := make(map[string]position, len(nodes))
	for _, node := range nodes {
		stem, sequence, ok := splitSequence(node)
		_, name, _ := strings.Cut(stem, memberMarker)
		name, named := strings.CutSuffix(name, "-")
		if ok && named && sequence >= latest[name].sequence {
			latest[name] = position{name: node, sequence: sequence}
		}
	}
	return latest
}

// memberCache remembers each member's node, whose data never changes, so that it is read once.
type memberCache struct {
	*recipe
	known   map[string]registration // by the member's name
	differs bool                    // from what members returned last
}

type registration struct {
	node string
	data []byte
}

// refresh brings the cache up to what list gives. A node that goes unread may
// have been replaced, so it lists again rather than drop the member.
func (c *memberCache) refresh(l link, list func() ([]string, error)) error {
	var missedBefore []string
	for relistings := 0; ; relistings++ {
		nodes, err := list()
		if err != nil {
			return err
		}
		missed, err := c.update(l, latestNodes(nodes))
		wouldDrop := slices.ContainsFunc(missed, func(name string) bool {
			return c.known[name].node == "" && slices.Contains(missedBefore, name)
		})
		if err != nil || len(missed) == 0 || relistings >= maxRelistings && !wouldDrop {
			return err
		}
		missedBefore = missed
	}
}

// update reads the nodes that are new, and returns the members whose nodes had gone.
func (c *memberCache) update(l link, latest map[string]position) (missed []string, err error) {
	var unread []string
	for name, node := range latest {
		if c.known[name].node != node.name {
			unread = append(unread, name)
		}
	}
	slices.Sort(unread)
	read := make([]registration, len(unread))
	err = pipeline(c.client, len(unread), func(i int) (err error) {
		read[i], err = c.readNode(l, latest[unread[i]].name)
		return err
	})
	if err != nil {
		return nil, err
	}

	before := len(c.known)
	maps.DeleteFunc(c.known, func(name string, _ registration) bool { return latest[name].name == "" })
	c.differs = c.differs || len(c.known) != before
	for i, name := range unread {
		if read[i].node == "" {
			missed = append(missed, name)
			continue
		}
		old, wasKnown := c.known[name]
		c.differs = c.differs || !wasKnown || !bytes.Equal(old.data, read[i].data)
		c.known[name] = read[i]
	}
	return missed, nil
}

// readNode returns the zero value for a node that is gone.
func (c *memberCache) readNode(l link, node string) (registration, error) {
	data, _, err := l.Get(c.child(node))
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		c.log(slog.LevelWarn, "listed a member without its data", errorAttr(err))
	case err != nil:
		return registration{}, ignore(err, zk.ErrNoNode)
	}
	return registration{node, data}, nil
}

func (c *memberCache) members() (members []Member, differs bool) {
	for _, name := range slices.Sorted(maps.Keys(c.known)) {
		members = append(members, Member{name, bytes.Clone(c.known[name].data)})
	}
	differs, c.differs = c.differs, false
	return members, differs
}
