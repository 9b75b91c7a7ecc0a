//go:build !race

package compat_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
)

var (
	pytest      = filepath.Join(realzk.PythonPath, "pytest")
	curatorTest = filepath.Join(realzk.JavaDir, "curator-test-5.9.0.jar")
)

// shell runs commands as a user would, with zksim on the path and the clients installed.
type shell struct {
	t            testing.TB
	bin, classes string // directories
}

func newShell(t testing.TB, needs ...string) shell {
	realzk.Require(t, needs...)
	return shell{t, filepath.Dir(build(t)), t.TempDir()}
}

func (s shell) run(status int, line string, texts ...string) string {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), 8*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "sh", "-c", line)
	cmd.Dir, cmd.WaitDelay = "testdata", time.Second
	cmd.Env = append(os.Environ(),
		"PATH="+s.bin+":"+os.Getenv("PATH"), "PYTHONPATH="+realzk.PythonPath, "PYTHONDONTWRITEBYTECODE=1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1",
		"CLASSES="+s.classes, "CLASSPATH="+s.classes+":"+realzk.ClassPath, "JDK_JAVA_OPTIONS="+strings.Join(quickJava, " "))
	output, err := cmd.CombinedOutput()
	isMissing := func(text string) bool { return !strings.Contains(string(output), text) }
	if cmd.ProcessState.ExitCode() != status || slices.ContainsFunc(texts, isMissing) {
		s.t.Fatalf("%s: %v, want status %d and %q:\n%s", line, err, status, texts, output)
	}
	return string(output)
}

func (s shell) compile(files string) {
	s.run(0, `javac -J-XX:TieredStopAtLevel=1 -proc:none -d "$CLASSES" `+files)
}

func TestTheDocsShowTheFilesThatAreRun(t *testing.T) {
	for page, files := range map[string][]string{
		"control.md": {"pytest/conftest.py", "pytest/test_faults.py", "junit/ZKSim.java", "junit/FaultsTest.java"},
		"sweep.md":   {"sweep/count.py"},
	} {
		text, _ := os.ReadFile("../../../docs/" + page)
		for _, file := range files {
			if code, err := os.ReadFile("testdata/" + file); err != nil || !strings.Contains(string(text), string(code)) {
				t.Errorf("%s does not show %s (%v)", page, file, err)
			}
		}
	}
}

func TestPytestFixture(t *testing.T) {
	s := newShell(t, kazoo, pytest)
	t.Parallel()
	const command = "python3 -m pytest -q -p no:cacheprovider pytest"
	s.run(0, command, "4 passed")
	s.run(0, "zksim exec -- "+command+" -k restart", "1 passed")
	s.run(1, "PYTEST_XDIST_WORKER_COUNT=2 zksim exec -- "+command+" -k restart", "cannot share one zksim server")
}

func TestJUnitHelper(t *testing.T) {
	s := newShell(t, realzk.Java, curatorTest)
	t.Parallel()
	s.compile("junit/*.java")
	s.run(0, "java org.junit.platform.console.ConsoleLauncher execute --disable-ansi-colors --select-class FaultsTest", " 4 tests successful")
}

func (s shell) wantDoubleCount(sweep string) {
	output := s.run(1, sweep, "FAIL  lose the reply to set number 1 on /counter", "counted 2", "zksim: 1 failure under")
	s.run(1, regexp.MustCompile("repeat: (.*)").FindStringSubmatch(output)[1], "counted 2")
}

func TestSweepFindsThatKazoosCounterCountsTwice(t *testing.T) {
	s := newShell(t, kazoo)
	t.Parallel()
	s.wantDoubleCount("zksim sweep --workers 4 -- python3 sweep/count.py")
}

func TestSweepFindsThatCuratorsCounterCountsTwice(t *testing.T) {
	s := newShell(t, realzk.Java, realzk.Jar)
	t.Parallel()
	s.compile("sweep/Count.java")
	s.wantDoubleCount("zksim sweep --faults lose-reply -- java Count")
}

func TestSweepPassesKazoosLock(t *testing.T) {
	s := newShell(t, kazoo)
	t.Parallel()
	s.run(0, "zksim sweep --workers 4 --pairs=false -- python3 sweep/lock.py", "ok: no failure under")
}

// BenchmarkFreshServer gives medians. Run it with -benchtime 100x.
func BenchmarkFreshServer(b *testing.B) {
	s := newShell(b, realzk.Java, curatorTest)
	s.compile("junit/*.java")
	output := s.run(0, fmt.Sprint("JDK_JAVA_OPTIONS= zksim exec -- java FreshServer ", b.N, " 2>/dev/null"), "median reset ")
	b.ReportMetric(0, "ns/op")
	for _, median := range regexp.MustCompile(`median (\S+) (\d+)`).FindAllStringSubmatch(output, -1) {
		nanoseconds, _ := strconv.ParseFloat(median[2], 64) // It is all digits.
		b.ReportMetric(nanoseconds/1e6, "ms/"+median[1])
	}
}
