package testmain_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	// The go command cannot see that the fixture needs it, and would keep a stale verdict.
	_ "github.com/zksim/zksim/sim"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// fixture is a user's module whose TestMain calls sim.Main.
type fixture struct {
	owner *testing.T
	dir   string
	env   []string
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs the go command")
	}
	f, root := fixture{owner: t, dir: t.TempDir()}, must(filepath.Abs("../.."))
	mod := strings.Replace(string(must(os.ReadFile("../../go.mod"))), "github.com/zksim/zksim", "example.com/fixture", 1)
	mod += fmt.Sprintf("require github.com/zksim/zksim v0.0.0\nreplace github.com/zksim/zksim => %q\n", root)
	if err := os.CopyFS(f.dir, os.DirFS("testdata/fixture")); err != nil {
		t.Fatal(err)
	}
	f.write(t, "go.mod", mod)
	f.write(t, "go.sum", string(must(os.ReadFile("../../go.sum"))))
	return f.with("GOWORK=off", "ZKSIM_RUNS=", "ZKSIM_SEED=", "ZKSIM_SHARD=", "ZKSIM_SHARDS=", "ZKSIM_REPLAY=")
}

func (f fixture) with(env ...string) fixture {
	f.env = slices.Concat(f.env, env)
	return f
}

func (f fixture) write(t *testing.T, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

var namesBinary = regexp.MustCompile(`binary=(.*)`)

// run returns the output of a command, which must end with the given status.
func (f fixture) run(t *testing.T, status int, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = f.dir
	cmd.Env = append(cmd.Environ(), f.env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%v: %v, want status %d:\n%s", cmd, err, status, out)
	}
	if built := namesBinary.FindSubmatch(out); built != nil {
		f.owner.Cleanup(func() { os.Remove(string(built[1])) }) // Its directory will never be seen again.
	}
	return string(out)
}

// compile returns the tests as the go command builds them, with no overlay.
func (f fixture) compile(t *testing.T) string {
	t.Helper()
	binary := filepath.Join(f.dir, "plain.exe")
	f.run(t, 0, "go", "test", "-c", "-vet=off", "-o", binary)
	return binary
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestRunning(t *testing.T) {
	f := newFixture(t)
	tests := f.compile(t)

	t.Run("a missing go command is named", func(t *testing.T) {
		out := f.with("PATH="+t.TempDir()).run(t, 1, tests)
		wantText(t, out, "sim.Main: ", "needs the go command")
	})
	t.Run("so is a missing module", func(t *testing.T) {
		elsewhere := fixture{t, t.TempDir(), f.env}
		wantText(t, elsewhere.run(t, 1, tests), "must run within their module")
	})
	t.Run("flags are passed on", func(t *testing.T) {
		out := f.run(t, 0, tests, "-test.run=Overlaid", "-test.v", "-word", "two words", "rest")
		wantText(t, out, "--- PASS: TestOverlaid", `word=two words linked=unset args=["rest"]`)
	})
	t.Run("so is the exit status", func(t *testing.T) {
		wantText(t, f.run(t, 1, tests, "-test.run=Fails"), "as it should")
		f.run(t, 7, tests, "-test.run=Exits", "-exit=7")
		f.run(t, 2, tests, "-nonesuch")
	})
	t.Run("shards share out the runs of one seed", func(t *testing.T) {
		notes := t.TempDir()
		f.with("ZKSIM_SHARDS=2").run(t, 0, tests, "-test.run=Shard", "-notes="+notes)
		seeds, shares := make(map[uint64]bool), []int(nil)
		for _, entry := range must(os.ReadDir(notes)) {
			var seed uint64
			var runs int
			must(fmt.Sscan(string(must(os.ReadFile(filepath.Join(notes, entry.Name())))), &seed, &runs))
			seeds[seed], shares = true, append(shares, runs)
		}
		if len(seeds) != 1 || fmt.Sprint(shares) != "[50 50]" {
			t.Errorf("seeds %v, runs %v", seeds, shares)
		}
	})
	t.Run("one shard's failure is everybody's", func(t *testing.T) {
		out := f.with("ZKSIM_SHARDS=2").run(t, 1, tests, "-test.run=Shard", "-notes="+t.TempDir(), "-failshard=2/2")
		wantText(t, out, "this shard fails", "shard 2 of 2")
	})
	t.Run("a bad number of shards is refused", func(t *testing.T) {
		for _, count := range []string{"0", "two"} {
			wantText(t, f.with("ZKSIM_SHARDS="+count).run(t, 2, tests), "ZKSIM_SHARDS", "not a number")
		}
	})
	t.Run("the build is kept until the source changes", func(t *testing.T) {
		first := namesBinary.FindStringSubmatch(f.run(t, 0, tests, "-test.run=Overlaid"))[1]
		f.with("PATH="+t.TempDir()).run(t, 0, tests, "-test.run=Overlaid")

		f.write(t, "new_test.go", "package fixture\nfunc init() { linked = `edited` }\n")
		wantText(t, f.run(t, 0, f.compile(t), "-test.run=Overlaid"), "linked=edited")
		if _, err := os.Stat(first); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the old build is still at %s", first)
		}
	})
}

func TestBuilding(t *testing.T) {
	f := newFixture(t)
	goTest := func(t *testing.T, args ...string) string {
		t.Helper()
		return f.run(t, 0, "go", append([]string{"test", "-v", "-count=1", "-vet=off", "-run=Overlaid|Tagged"}, args...)...)
	}
	profile := filepath.Join(f.dir, "cover.out")

	t.Run("tags and the linker's flags", func(t *testing.T) {
		out := goTest(t, "-tags=extra", "-ldflags=-X 'example.com/fixture.linked=by hand'", ".")
		wantText(t, out, "--- PASS: TestTagged", "linked=by hand")
	})
	t.Run("cover", func(t *testing.T) {
		wantText(t, goTest(t, "-cover", "."), "coverage: 50.0% of statements")
	})
	t.Run("coverprofile", func(t *testing.T) {
		goTest(t, "-coverprofile="+profile, ".")
		wantMatch(t, string(must(os.ReadFile(profile))), `fixture.go:6\S+ 1 1`, `fixture.go:8\S+ 1 0`)
	})
	for _, packages := range []string{".", "./..."} {
		t.Run("coverpkg of "+packages, func(t *testing.T) {
			wantText(t, goTest(t, "-coverpkg=./...", "-coverprofile="+profile, packages), "coverage: 66.7% of statements")
			wantMatch(t, string(must(os.ReadFile(profile))), `fixture.go:6\S+ 1 1`, `helper.go:4\S+ 1 1`)
		})
	}
	t.Run("coverpkg of another package alone", func(t *testing.T) {
		wantText(t, goTest(t, "-coverpkg=./helper", "."), "coverage: 100.0% of statements")
	})
}

func wantMatch(t *testing.T, text string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(text) {
			t.Errorf("no %s in:\n%s", pattern, text)
		}
	}
}
