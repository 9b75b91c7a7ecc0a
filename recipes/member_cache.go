package recipes

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"
)

// memberCache remembers each member's node, whose data never changes, so that it is read once.
type memberCache map[string]registration

type registration struct {
	position
	data []byte
}

func (r *memberCache) update(l link, dir string, nodes []string) (members []Member, differs bool, err error) {
	latest := memberCache{}
	for _, node := range nodes {
		stem, sequence, ok := splitSequence(node)
		_, name, _ := strings.Cut(stem, memberMarker)
		name, named := strings.CutSuffix(name, "-")
		if ok && named && sequence >= latest[name].sequence {
			latest[name] = registration{position: position{name: node, sequence: sequence}}
		}
	}
	differs = len(latest) != len(*r)
	for _, name := range slices.Sorted(maps.Keys(latest)) {
		entry, old := latest[name], (*r)[name]
		entry.data = old.data
		if entry.name != old.name {
			c, err := readContender(l, dir+"/"+entry.name)
			if c == nil {
				return nil, false, cmp.Or(err, errAgain)
			}
			entry.data = c.Data
			differs = differs || old.name == "" || !bytes.Equal(entry.data, old.data)
		}
		latest[name] = entry
		members = append(members, Member{name, bytes.Clone(entry.data)})
	}
	*r = latest
	return members, differs, nil
}
