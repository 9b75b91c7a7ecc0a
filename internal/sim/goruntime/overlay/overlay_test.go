package overlay

import (
	"bytes"
	"encoding/json"
	"go/build"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
)

func TestAnUnknownSourceIsRefused(t *testing.T) {
	changed := t.TempDir()
	if err := os.MkdirAll(filepath.Join(changed, "src", "runtime"), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(changed, "src", editsFor(releases["go1.26"])[0].file), []byte("package runtime"), 0o600); err != nil {
		t.Fatal(err)
	}
	for want, goInstall := range map[string][2]string{
		"is for go1.26 and go1.27, and this is go1.99.1": {changed, "go1.99.1"},
		"needs Go's source":  {t.TempDir(), "go1.26.1"},
		"does not recognise": {changed, "go1.26.1"},
	} {
		if _, err := files(goInstall[0], goInstall[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestTheInstalledGoIsRecognised(t *testing.T) {
	if _, err := files(build.Default.GOROOT, runtime.Version()); err != nil {
		t.Fatal(err)
	}
}

// The go command would drop it in silence, and other code than the user's would be tested.
func TestAnOverlayInGOFLAGSIsRefused(t *testing.T) {
	t.Setenv("GOFLAGS", "-overlay=mine.json")
	if _, err := Prepare(); err == nil || !strings.Contains(err.Error(), "GOFLAGS has -overlay") {
		t.Fatal(err)
	}
}

// A Go in the module cache is reached through a link, which its overlay must name.
func TestTheOverlayFollowsAMoveOfTheModuleCache(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("GOTOOLCHAIN", "local") // go test has put its own Go first in PATH.
	for _, moduleCache := range []string{t.TempDir(), filepath.Dir(build.Default.GOROOT)} {
		t.Setenv("GOMODCACHE", moduleCache)
		toolchain, err := Prepare()
		if err != nil {
			t.Fatal(err)
		}
		index, err := os.ReadFile(filepath.Join(toolchain.dir, indexName))
		root, _ := json.Marshal(filepath.Join(toolchain.goroot, "src"))
		if err != nil || !bytes.Contains(index, bytes.TrimSuffix(root, []byte(`"`))) {
			t.Errorf("with the module cache in %s, the overlay is not for %s (%v)", moduleCache, toolchain.goroot, err)
		}
	}
}
