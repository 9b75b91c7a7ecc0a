package zkmem

import (
	"fmt"
	"io"

	"github.com/zksim/zksim/internal/server/fixture"
)

// ReadFixture reads a tree from JSON such as this; docs/fixtures.md has every field.
//
//	{"version": 1, "nodes": {
//	  "/app/config": "text",
//	  "/app/queue": {"sequence": 42, "acl": ["world:anyone:rc"]}
//	}}
//
// Missing parents are made. An error names the line and the cause.
func ReadFixture(r io.Reader) (*Snapshot, error) { return readFixture("fixture", r) }

// LoadFixture is [ReadFixture] on a file.
func LoadFixture(name string) (*Snapshot, error) { return load(name, readFixture) }

func readFixture(name string, r io.Reader) (*Snapshot, error) {
	image, err := fixture.Read(r)
	if err != nil {
		return nil, fmt.Errorf("zkmem: %s: %w", name, err)
	}
	return &Snapshot{image: image}, nil
}

// WriteFixture saves the snapshot whole, so that [ReadFixture] gives back every
// node with its data, ACL, kind and Stat.
func (snap *Snapshot) WriteFixture(w io.Writer) error { return fixture.Write(w, snap.copy()) }
