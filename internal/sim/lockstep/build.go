package lockstep

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Binary is a main package that has been built with the overlay.
type Binary struct {
	Name     string // as go build would give it
	path     string
	workshop *workshop
}

type build struct {
	binary *Binary
	err    error
}

var (
	builds      sync.Map // by package, as it was given
	building    sync.Mutex
	buildsSoFar int
	theWorkshop = sync.OnceValues(newWorkshop)
)

func init() { builds.Load(0) } // A map draws a random number at first use, which must not be a run's.

// NotBuiltError says that [Build] must come first. That cannot be within a run, where it would seem to hang.
type NotBuiltError struct{ Package string }

func (e *NotBuiltError) Error() string { return e.Package + " has not been built" }

// Built is what has come of Build.
func Built(pkg string) (*Binary, error) {
	done, ok := builds.Load(pkg)
	if !ok {
		return nil, &NotBuiltError{pkg}
	}
	return done.(build).binary, done.(build).err
}

// Build builds a main package, once. One that is given by its directory is built in its own module.
func Build(pkg string) (*Binary, error) {
	building.Lock()
	defer building.Unlock()
	if _, isDone := builds.Load(pkg); !isDone {
		binary, err := compile(pkg)
		if err != nil {
			err = fmt.Errorf("cannot build %s: %w", pkg, err)
		}
		builds.Store(pkg, build{binary, err})
	}
	return Built(pkg)
}

var errPlatform = errors.New("programs can be simulated only on Linux and macOS, on amd64 and arm64")

// CheckPlatform is nil where programs can be simulated.
func CheckPlatform() error {
	if runtime.GOOS != "linux" && runtime.GOOS != "darwin" || runtime.GOARCH != "amd64" && runtime.GOARCH != "arm64" {
		return errPlatform
	}
	return nil
}

// source is a package as the go command is to be given it.
type source struct {
	*workshop
	dir, target string
}

func compile(pkg string) (*Binary, error) {
	if err := CheckPlatform(); err != nil {
		return nil, err
	}
	w, err := theWorkshop()
	if err != nil {
		return nil, err
	}
	s := source{w, ".", pkg}
	if info, err := os.Stat(pkg); err == nil && info.IsDir() {
		s.dir, s.target = pkg, "."
	}
	if s.dir, err = filepath.Abs(s.dir); err != nil {
		return nil, err
	}
	b := &Binary{workshop: w}
	if b.Name, err = s.name(); err != nil {
		return nil, err
	}
	buildsSoFar++
	b.path = filepath.Join(w.binaries, strconv.Itoa(buildsSoFar))
	if err := s.buildTo(b.path); err != nil {
		return nil, err
	}
	content, err := os.ReadFile(b.path)
	goruntime.AddForksOf(content)
	return b, err
}

func (s source) command(verb string, args ...string) *exec.Cmd {
	cmd := s.toolchain.Go(context.Background(), verb, append(args, "--", s.target)...)
	cmd.Dir, cmd.Env = s.dir, append(cmd.Env, "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	return cmd
}

// outputOf has the go command's own words in its error.
func outputOf(cmd *exec.Cmd) (string, error) {
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		return "", errors.New(string(bytes.TrimSpace(exit.Stderr)))
	}
	return strings.TrimSpace(string(out)), err
}

// name also makes sure that there is one package, and that it is a main one.
func (s source) name() (string, error) {
	list := s.command("list", "-find", "-f", "{{.Name}} {{.ImportPath}}")
	list.Env = append(list.Env, "CGO_ENABLED=1") // So that one which needs it is found too.
	listed, err := outputOf(list)
	importPath, isMain := strings.CutPrefix(listed, "main ")
	switch name := path.Base(importPath); {
	case err != nil:
		return "", err
	case !isMain || strings.Contains(importPath, "\n"):
		return "", errors.New("it is not one main package")
	case s.target != "." && strings.HasSuffix(s.target, ".go"):
		return strings.TrimSuffix(filepath.Base(s.target), ".go"), nil
	case isMajorVersion(name):
		return path.Base(path.Dir(importPath)), nil
	default:
		return name, nil
	}
}

func isMajorVersion(name string) bool {
	_, err := strconv.Atoi(strings.TrimPrefix(name, "v"))
	return err == nil && name[0] == 'v'
}

func (s source) buildTo(binary string) error {
	err := s.toolchain.Update(binary, []string{s.dir, s.target, runtime.GOARCH, os.Getenv("GOFLAGS")}, func() error {
		// Those of the test's own flags that GOFLAGS may have are undone, if a program cannot have them.
		cmd := s.command("build", "-o", binary, "-buildvcs=false", "-race=false", "-cover=false", fmt.Sprint("-trimpath=", goruntime.TrimsPaths()))
		cmd.Env = append(cmd.Env, "CGO_ENABLED=0")
		_, err := outputOf(cmd)
		return err
	})
	if err == nil {
		return nil
	}
	list := s.command("list", "-e", "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}")
	list.Env = append(list.Env, "CGO_ENABLED=1")
	if users, _ := outputOf(list); users != "" {
		return fmt.Errorf("a simulated program is built without cgo, which %s needs:\n%w", strings.Join(strings.Fields(users), " and "), err)
	}
	return err
}
