package overlay

import (
	"errors"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

// nextGo is the installed Go under a later name. The overlay's newest edits are then its own.
func nextGo(t *testing.T) installation {
	if testing.Short() {
		t.Skip("it runs the go command")
	}
	installed, _ := releaseOf(runtime.Version())
	known := releases
	releases = map[string]release{"go1.9": {}, "go1.98": installed}
	t.Cleanup(func() { releases = known })
	found, err := findGo()
	if err != nil {
		t.Fatal(err)
	}
	found.GOVERSION = "go1.99.1"
	return found
}

func TestAnUnknownGoWorksIfItPassesTheSelfTest(t *testing.T) {
	found, cache := nextGo(t), t.TempDir()
	toolchain, err := prepare(found, cache)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(toolchain.dir, passedName)); err != nil {
		t.Fatal(err)
	}

	// Edits that fit, and do not work.
	bridge := filepath.Join(toolchain.dir, "testing_zksim.go")
	text, err := os.ReadFile(bridge)
	if err == nil {
		err = os.WriteFile(bridge, []byte(strings.Replace(string(text), "zksim.Seed(seed)", "zksim.Seed(1)", 1)), 0o600)
	}
	if err != nil {
		t.Fatal(err)
	}
	if _, err := prepare(found, cache); err != nil {
		t.Errorf("the pass was not remembered: %v", err)
	}
	found.GOVERSION = "go1.99.2"
	if _, err := prepare(found, cache); !errors.Is(err, ErrUnsupportedGo) || !strings.Contains(err.Error(), "every seed gave the same") {
		t.Errorf("a broken overlay gave %v", err)
	}
}

func TestAnUnknownGoWhoseFilesHaveMovedIsUnsupported(t *testing.T) {
	nextGo(t)
	releases["go1.98"] = release{hashKeys: "runtime/elsewhere.go"}
	_, err := files(build.Default.GOROOT, "go1.99.1")
	if !errors.Is(err, ErrUnsupportedGo) || !strings.Contains(err.Error(), "is for go1.9 and go1.98, and this is go1.99.1") {
		t.Fatal(err)
	}
}
