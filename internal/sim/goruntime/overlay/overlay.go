// Package overlay is the simulator's changes to Go's standard library, and the
// go command that builds with them. Under them a simulation's goroutines run
// one at a time in a seeded order, belong to processes that can be killed, and
// reach no real network. The rest of the program runs as ever.
//
// The overlay is edits to copies of the installed Go's source. Nothing in
// GOROOT changes.
package overlay

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// additions are files for Go's own packages. The underscore keeps them out of this module's build.
//
//go:embed all:_std
var additions embed.FS

var packageClause = regexp.MustCompile(`(?m)^package \w+`)

// imports are added to each edited file that uses them.
var imports = []struct {
	use  *regexp.Regexp
	spec string
}{
	{regexp.MustCompile(`[^.]\bzksim\.[A-Z]`), `zksim "internal/synctest"`},
	{regexp.MustCompile(`\bagent\.IsProgram`), `"internal/zksim/agent"`},
}

// files returns the overlay's files by their names under GOROOT/src. It refuses
// a Go whose source it does not recognise.
func files(goroot, goVersion string) (map[string]string, error) {
	release, isKnown := releaseOf(goVersion)
	texts := make(map[string]string)
	for _, e := range editsFor(release) {
		if texts[e.file] == "" {
			original, err := os.ReadFile(filepath.Join(goroot, "src", e.file))
			if err != nil && !isKnown { // The file may have moved.
				return nil, unsupported(goVersion, err)
			}
			if err != nil {
				return nil, fmt.Errorf("the overlay needs Go's source: %w", err)
			}
			texts[e.file] = string(original)
		}
		if n := strings.Count(texts[e.file], e.old); n != e.count {
			return nil, unsupported(goVersion, fmt.Errorf("it does not recognise the source: %s has %q %d times, not %d", e.file, e.old, n, e.count))
		}
		texts[e.file] = e.apply(texts[e.file])
	}
	for name, text := range texts {
		end := packageClause.FindStringIndex(text)[1]
		for _, needed := range imports {
			if needed.use.MatchString(text) {
				texts[name] = text[:end] + "; import " + needed.spec + texts[name][end:]
			}
		}
	}
	texts["internal/zksim/record/record.go"] = record.Source
	err := fs.WalkDir(additions, "_std", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := additions.ReadFile(name)
		texts[strings.TrimPrefix(name, "_std/")] = string(text)
		return err
	})
	housed := make(map[string]string)
	for name, text := range texts {
		housed[homes.Replace(name)] = homes.Replace(text)
	}
	return housed, err
}

// homes moves the overlay's own packages into folders of Go's that have none, since go vet needs a folder that exists.
var homes = strings.NewReplacer("internal/zksim/agent", "internal/syscall", "internal/zksim/record", "internal/types")
