// Package overlay makes the build overlay behind "zksim test". Under it, in a
// simulation's bubble, a wait on a mutex is idle time, and the order of select
// cases, map keys, simultaneous timers and woken goroutines follows from the
// run's seed.
//
// The overlay is a few edits to copies of the installed Go's source. Nothing in
// GOROOT changes.
package overlay

import (
	"encoding/json"
	"fmt"
	"go/version"
	"maps"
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

var additions = map[string]string{
	"runtime/zksim.go": `package runtime

import _ "unsafe"

// One simulation runs at a time, on one processor.
var zksim struct {
	bubble              *synctestBubble
	seed, order, values uint64
}

//go:linkname zksimSeed testing.zksimSeed
func zksimSeed(seed uint64) {
	zksim.bubble, zksim.seed, zksim.order, zksim.values = getg().bubble, seed, seed, ^seed
}

//go:linkname zksimNextTimer testing.zksimNextTimer
func zksimNextTimer() int64 {
	if when := zksim.bubble.timers.wakeTime(); when != 0 {
		return max(when-zksim.bubble.now, 1)
	}
	return maxWhen
}

//go:nosplit
func zksimOwns(b *synctestBubble) bool { return b != nil && b == zksim.bubble }

//go:nosplit
func zksimNext(state *uint64) uint64 {
	*state += 0x9e3779b97f4a7c15
	x := (*state ^ *state>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func zksimOrder(b *synctestBubble) uint64 {
	if zksimOwns(b) {
		return zksimNext(&zksim.order)
	}
	return uint64(cheaprand())
}

// Making a map draws nothing, so one that is made only once shifts no later choice.
//
//go:linkname zksimMapSeed internal/runtime/maps.zksimMapSeed
func zksimMapSeed() uint64 {
	if zksimOwns(getg().bubble) {
		return zksim.seed
	}
	return rand()
}

func zksimIdle(gp *g) bool {
	return gp.waitreason.isIdleInSynctest() || gp.waitreason.isMutexWait() && zksimOwns(gp.bubble)
}

// A goroutine from outside never jumps the queue, as that would reorder those inside.
func zksimGoesLast(gp *g) bool {
	if zksimOwns(gp.bubble) {
		return zksimNext(&zksim.order)&1 == 0
	}
	return zksim.bubble != nil && !zksim.bubble.done
}
`,
	"internal/runtime/maps/zksim.go": `package maps

import _ "unsafe"

//go:linkname zksimMapSeed
func zksimMapSeed() uint64
`,
	"testing/zksim.go": `package testing

import _ "unsafe"

//go:linkname zksimSeed
func zksimSeed(seed uint64)

//go:linkname zksimNextTimer
func zksimNextTimer() int64

// Package sim finds the overlay by these methods.
func (*T) ZksimSeed(seed uint64) { zksimSeed(seed) }
func (*T) ZksimNextTimer() int64 { return zksimNextTimer() }
`,
}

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
	files := maps.Clone(additions)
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
