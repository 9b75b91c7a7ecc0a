// Package overlay makes the build overlay behind "zksim test". Under it, in a
// simulation's bubble, a wait on a mutex is idle time, and the order of select
// cases, map keys, simultaneous timers and woken goroutines follows from the
// run's seed.
//
// The overlay is a few edits to copies of the installed Go's source. Nothing in
// GOROOT changes.
package overlay

import (
	"embed"
	"encoding/json"
	"fmt"
	"go/version"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// goRelease is the release whose runtime the edits are known to be enough for.
const goRelease = "go1.26"

// edit replaces text that must occur exactly count times.
type edit struct {
	file     string
	count    int
	old, new string
}

var edits = []edit{
	{"runtime/synctest.go", 2, "gp.waitreason.isIdleInSynctest()", "zksimIdle(gp)"},
	{"runtime/select.go", 1, "cheaprandn(uint32(norder + 1))", "uint32(zksimOrder(getg().bubble) % uint64(norder+1))"},
	{"runtime/time.go", 1, "t.rand = cheaprand()", "t.rand = uint32(zksimOrder(getg().bubble))"},
	{"runtime/rand.go", 1, "func rand() uint64 {", "func rand() uint64 { if zksimOwns(getg().bubble) { return zksimNext(&zksim.values) };"},
	{"runtime/rand.go", 1, "func maps_rand() uint64 {", "func maps_rand() uint64 { if b := getg().bubble; zksimOwns(b) { return zksimOrder(b) };"},
	{"internal/runtime/maps/map.go", 4, "uintptr(rand())", "uintptr(zksimMapSeed())"},
	// Hashes must be the same in the next process, for a token to replay there.
	{"runtime/alg.go", 2, "bootstrapRand()", "(uint64(i)*0x9e3779b97f4a7c15 + 1)"},
	// A mutex changes how it hands over once a wait has taken a real millisecond.
	{"runtime/sema.go", 1, "func internal_sync_nanotime() int64 {", "func internal_sync_nanotime() int64 { if zksimOwns(getg().bubble) { return 1 };"},
	{"runtime/proc.go", 1, "randomizeScheduler && next && randn(2) == 0", "next && zksimGoesLast(gp)"},
	{"runtime/proc.go", 1, "const randomizeScheduler = raceenabled", "const randomizeScheduler = false"},
	// Preemption would reorder goroutines whenever the machine is busy.
	{"runtime/proc.go", 1, "const forcePreemptNS = 10 *", "const forcePreemptNS = 1000 *"},
}

// additions are files for Go's own packages. The underscore keeps them out of this module's build.
//
//go:embed all:_std
var additions embed.FS

// Write puts the overlay for the given Go in dir, and returns the file to pass
// to go test -overlay. It refuses a Go whose source it does not recognise.
func Write(dir, goroot, goVersion string) (string, error) {
	if release, _, _ := strings.Cut(goVersion, " "); version.Lang(release) != goRelease {
		return "", fmt.Errorf("the overlay is for %s, and this is %s", goRelease, goVersion)
	}
	src := filepath.Join(goroot, "src")
	files, err := edited(src)
	if err != nil {
		return "", err
	}
	replace := make(map[string]string)
	for name, text := range files {
		copied := filepath.Join(dir, strings.ReplaceAll(name, "/", "_"))
		if err := os.WriteFile(copied, []byte(text), 0o600); err != nil {
			return "", err
		}
		replace[filepath.Join(src, name)] = copied
	}
	index, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path := filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, index, 0o600)
}

func edited(src string) (map[string]string, error) {
	files := make(map[string]string)
	err := fs.WalkDir(additions, "_std", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := additions.ReadFile(name)
		files[strings.TrimPrefix(name, "_std/")] = string(text)
		return err
	})
	if err != nil {
		return nil, err
	}
	for _, e := range edits {
		text, ok := files[e.file]
		if !ok {
			original, err := os.ReadFile(filepath.Join(src, e.file))
			if err != nil {
				return nil, fmt.Errorf("the overlay needs Go's source: %w", err)
			}
			text = string(original)
		}
		if n := strings.Count(text, e.old); n != e.count {
			return nil, fmt.Errorf("the overlay does not recognise this Go's source: %s has %q %d times, not %d", e.file, e.old, n, e.count)
		}
		files[e.file] = strings.ReplaceAll(text, e.old, e.new)
	}
	return files, nil
}
