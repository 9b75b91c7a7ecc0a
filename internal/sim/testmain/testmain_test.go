package testmain_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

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
	owner testing.TB
	dir   string
	env   []string
}

func newFixture(t testing.TB) fixture {
	t.Helper()
	if testing.Short() {
		t.Skip("it runs the go command")
	}
	f, root := fixture{owner: t, dir: t.TempDir()}, must(filepath.Abs("../../.."))
	mod := strings.Replace(string(must(os.ReadFile("../../../go.mod"))), "github.com/zksim/zksim", "example.com/fixture", 1)
	mod += fmt.Sprintf("require github.com/zksim/zksim v0.0.0\nreplace github.com/zksim/zksim => %q\n", root)
	if err := os.CopyFS(f.dir, os.DirFS("testdata/fixture")); err != nil {
		t.Fatal(err)
	}
	f.write(t, "go.mod", mod)
	f.write(t, "go.sum", string(must(os.ReadFile("../../../go.sum"))))
	return f.with("GOWORK=off", "ZKSIM_RUNS=", "ZKSIM_SEED=", "ZKSIM_SHARD=", "ZKSIM_SHARDS=", "ZKSIM_REPLAY=")
}

func (f fixture) with(env ...string) fixture {
	f.env = slices.Concat(f.env, env)
	return f
}

func (f fixture) write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.WriteFile(filepath.Join(f.dir, name), []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// builtPath is the overlay's build as TestOverlaid prints it, or empty.
func builtPath(output string) string {
	_, rest, _ := strings.Cut(output, "binary=")
	path, _, _ := strings.Cut(rest, "\n")
	return path
}

// run returns the output of a command, which must end with the given status.
func (f fixture) run(t testing.TB, status int, name string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), name, args...)
	cmd.Dir = f.dir
	cmd.Env = append(cmd.Environ(), f.env...)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != status {
		t.Fatalf("%v: %v, want status %d:\n%s", cmd, err, status, out)
	}
	if built := builtPath(string(out)); built != "" {
		f.owner.Cleanup(func() { os.Remove(built) }) // No later run has the same fixture directory.
	}
	return string(out)
}

// compile returns the tests as the go command builds them, with no overlay.
func (f fixture) compile(t testing.TB) string {
	t.Helper()
	binary := filepath.Join(f.dir, "plain.exe")
	f.run(t, 0, "go", "test", "-c", "-vet=off", "-ldflags=-w", "-o", binary)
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
	plain := f.compile(t)
	overlaid := builtPath(f.run(t, 0, plain, "-test.run=Overlaid"))

	t.Run("a missing go command is named", func(t *testing.T) {
		out := f.with("PATH="+t.TempDir()).run(t, 1, plain)
		wantText(t, out, "sim.Main: ", "needs the go command")
	})
	t.Run("so is a missing module", func(t *testing.T) {
		elsewhere := fixture{t, t.TempDir(), f.env}
		wantText(t, elsewhere.run(t, 1, plain), "must run within their module")
	})
	t.Run("flags are passed on, to a build that is kept", func(t *testing.T) {
		longAgo := time.Now().AddDate(0, 0, -6)
		if err := os.Chtimes(overlaid, longAgo, longAgo); err != nil {
			t.Fatal(err)
		}
		before := must(os.Stat(overlaid))
		out := f.run(t, 0, plain, "-test.run=Overlaid", "-test.v", "-word", "two words", "rest")
		wantText(t, out, "--- PASS: TestOverlaid", `word=two words linked=unset args=["rest"]`)
		if after := must(os.Stat(overlaid)); !os.SameFile(before, after) || !after.ModTime().After(before.ModTime()) {
			t.Error("the build was made again, or not marked as used")
		}
	})
	t.Run("the exit status is passed back", func(t *testing.T) {
		wantText(t, f.run(t, 1, overlaid, "-test.run=Fails"), "as it should")
		f.run(t, 7, plain, "-test.run=Exits", "-exit=7")
		f.run(t, 2, plain, "-nonesuch")
	})
	t.Run("shards share out the runs of one seed", func(t *testing.T) {
		notes := t.TempDir()
		f.with("ZKSIM_SHARDS=2").run(t, 0, plain, "-test.run=Shard", "-notes="+notes)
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
	t.Run("go test caches a pass in shards apart from a whole one", func(t *testing.T) {
		log := filepath.Join(t.TempDir(), "log")
		f.with("ZKSIM_SHARDS=2").run(t, 0, overlaid, "-test.run=Overlaid", "-test.testlogfile="+log)
		wantText(t, string(must(os.ReadFile(log))), "getenv ZKSIM_SHARDS\n")
	})
	t.Run("some shard must reach a condition", func(t *testing.T) {
		f.with("ZKSIM_SHARDS=2").run(t, 0, overlaid, "-test.run=Conditions", "-test.count=2", "-word=2/2")
		out := f.with("ZKSIM_SHARDS=2").run(t, 1, overlaid, "-test.run=Conditions", "-word=none")
		wantText(t, out, `all shards of TestConditions: inconclusive: no run reached a condition that some run must: "in one shard"`)
	})
	t.Run("one shard's failure is everybody's", func(t *testing.T) {
		out := f.with("ZKSIM_SHARDS=2").run(t, 1, overlaid, "-test.run=Shard", "-notes="+t.TempDir(), "-failshard=2/2")
		wantText(t, out, "this shard fails", "shard 2 of 2")
	})
	t.Run("a bad number of shards is refused", func(t *testing.T) {
		for _, count := range []string{"0", "two"} {
			wantText(t, f.with("ZKSIM_SHARDS="+count).run(t, 2, overlaid), "ZKSIM_SHARDS", "not a number")
		}
	})
	// A test may start its own binary at any time, as os.Args[0].
	t.Run("a build with other GOFLAGS does not take its place", func(t *testing.T) {
		out := f.with("GOFLAGS=-tags=extra").run(t, 0, plain, "-test.run=Overlaid|Tagged", "-test.v")
		wantText(t, out, "--- PASS: TestTagged")
		if listed := f.run(t, 0, overlaid, "-test.list=Tagged"); listed != "" {
			t.Errorf("the first build now has %s", listed)
		}
	})
	// As when a file is saved while go test is starting, and the edit is then undone.
	t.Run("the build follows the source", func(t *testing.T) {
		f.write(t, "new_test.go", "package fixture\nfunc init() { linked = `edited` }\n")
		wantText(t, f.run(t, 0, plain, "-test.run=Overlaid"), "linked=edited")
		if err := os.Remove(filepath.Join(f.dir, "new_test.go")); err != nil {
			t.Fatal(err)
		}
		wantText(t, f.run(t, 0, plain, "-test.run=Overlaid"), "linked=unset")
	})
}

func TestBuilding(t *testing.T) {
	f := newFixture(t)
	goTest := func(t *testing.T, args ...string) string {
		t.Helper()
		return f.run(t, 0, "go", append([]string{"test", "-v", "-count=1", "-vet=off", "-run=Overlaid|Tagged"}, args...)...)
	}
	profile := filepath.Join(f.dir, "cover.out")
	coverAll := func(t *testing.T, packages string) {
		wantText(t, goTest(t, "-coverpkg=./...", "-coverprofile="+profile, packages), "coverage: 66.7% of statements")
		wantMatch(t, string(must(os.ReadFile(profile))), `fixture.go:6\S+ 1 1`, `helper.go:4\S+ 1 1`)
	}

	t.Run("tags, the linker's flags and a cover profile", func(t *testing.T) {
		out := goTest(t, "-tags=extra", "-ldflags=-X 'example.com/fixture.linked=by hand'", "-coverprofile="+profile, ".")
		wantText(t, out, "--- PASS: TestTagged", "linked=by hand", "coverage: 50.0% of statements")
		wantMatch(t, string(must(os.ReadFile(profile))), `fixture.go:6\S+ 1 1`, `fixture.go:8\S+ 1 0`)
	})
	t.Run("coverpkg of a package that is not being tested", func(t *testing.T) { coverAll(t, ".") })

	if os.Getenv("CI") != "true" {
		return // The rest are variations, and each takes up to two links.
	}
	t.Run("flags that would be dropped are refused", func(t *testing.T) {
		if runtime.GOOS != "linux" {
			t.Skip("only /proc shows them")
		}
		f.write(t, "overlay.json", "{}")
		wantText(t, f.run(t, 1, "go", "test", "-vet=off", "-run=Overlaid", "-overlay", "overlay.json"), "takes only one")
		wantText(t, f.run(t, 1, "go", "test", "-vet=off", "-run=Overlaid", "--modfile=go.mod"), "-modfile", "GOFLAGS")
		f.with("GOFLAGS=-modfile=go.mod").run(t, 0, "go", "test", "-vet=off", "-run=Overlaid", "-args", "-word", "-overlay")
	})
	t.Run("coverpkg of the packages that are being tested", func(t *testing.T) { coverAll(t, "./...") })
	t.Run("coverpkg of another package alone", func(t *testing.T) {
		wantText(t, goTest(t, "-coverpkg=./helper", "."), "coverage: 100.0% of statements")
	})
	t.Run("cover with no profile", func(t *testing.T) {
		wantText(t, goTest(t, "-cover", "."), "coverage: 50.0% of statements")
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
