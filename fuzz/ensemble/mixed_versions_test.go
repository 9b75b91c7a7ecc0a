package ensemble

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/zkmem"
)

// TestMixedVersions plays each script in testdata/mixed between a process built
// from a release and one built from the working tree, in both casts.
//
// A line names a process, a or b, then a command and the answer. The answer
// "blocks" means none yet; a later line with no command collects it.
//
// A script that is named NAME.COMMIT.txt is for that release alone, in the part of a, and stands in for NAME.txt there.
func TestMixedVersions(t *testing.T) {
	current := buildPeer(t, moduleRoot)
	for _, release := range releases {
		t.Run(release, func(t *testing.T) { testBeside(t, release, current) })
	}
}

func testBeside(t *testing.T, release, current string) {
	released := buildPeer(t, checkOutRelease(t, release))
	t.Run("rolling upgrade", func(t *testing.T) { testRollingUpgrade(t, released) })
	if release != firstRelease {
		t.Run("shards", func(t *testing.T) { testMixedShards(t, released, current) })
	}
	scripts, err := filepath.Glob("testdata/mixed/*.txt")
	check(t, err)
	if len(scripts) == 0 {
		t.Fatal("no scripts")
	}
	for _, script := range scripts {
		name := strings.TrimSuffix(filepath.Base(script), ".txt")
		if strings.Contains(name, ".") {
			continue
		}
		forA := script
		if own := strings.TrimSuffix(script, "txt") + release + ".txt"; slices.Contains(scripts, own) {
			forA = own
		}
		t.Run(name+"/a is released", func(t *testing.T) { play(t, forA, released, current) })
		t.Run(name+"/b is released", func(t *testing.T) { play(t, script, current, released) })
	}
}

func play(t *testing.T, script, programA, programB string) {
	t.Parallel() // It mostly waits, to see that a peer blocks.
	const path = "/shared/recipe"
	text, err := os.ReadFile(script)
	check(t, err)
	server := zkmem.Start(t)
	peers := map[string]*peer{"a": startPeer(t, programA, server), "b": startPeer(t, programB, server)}
	for i, line := range strings.Split(string(text), "\n") {
		if line == "" || strings.HasPrefix(line, "#") {
			continue
		}
		step, want, _ := strings.Cut(line, " -> ")
		name, command, _ := strings.Cut(step, " ")
		p := peers[name]
		if command != "" {
			verb, argument, _ := strings.Cut(command, " ")
			p.send(verb, path, argument)
		}
		var got string
		if want == blocks {
			got = p.answerUnlessBlocked()
		} else {
			got = p.answer()
		}
		if got != want {
			t.Fatalf("%s:%d: %s -> %s; want %s\n%s", script, i+1, step, got, want, server.Tree())
		}
	}
}
