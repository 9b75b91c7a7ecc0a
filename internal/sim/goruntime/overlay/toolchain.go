package overlay

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// Toolchain is a Go, ready to build with the overlay.
type Toolchain struct {
	dir    string // in the user's cache, and particular to this Go and this overlay
	goroot string
}

// installation is what go env says of a Go.
type installation struct{ GOROOT, GOVERSION, GOMODCACHE, GOFLAGS string }

// Prepare finds the Go that the go command would use here, and writes the overlay
// for it unless that has been done. An unknown release must also pass a self-test.
func Prepare() (*Toolchain, error) {
	found, err := findGo()
	if err != nil {
		return nil, err
	}
	if strings.Contains(found.GOFLAGS, "-overlay=") {
		return nil, errors.New("GOFLAGS has -overlay, which the simulator needs for its own: the go command takes only one")
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, err
	}
	return prepare(found, cache)
}

func findGo() (found installation, _ error) {
	query := exec.Command("go", "env", "-json", "GOROOT", "GOVERSION", "GOMODCACHE", "GOFLAGS")
	query.Stderr = os.Stderr
	out, err := query.Output()
	if errors.Is(err, exec.ErrNotFound) {
		return found, errors.New("a build with the overlay needs the go command, which is not in PATH")
	}
	if err == nil {
		err = json.Unmarshal(out, &found)
	}
	if err != nil {
		return found, fmt.Errorf("go env: %w", err)
	}
	return found, nil
}

func prepare(found installation, cache string) (*Toolchain, error) {
	texts, err := files(found.GOROOT, found.GOVERSION)
	if err != nil {
		return nil, err
	}
	// The go command overlays nothing in the module cache, where it keeps the toolchains that it downloads.
	inside, err := filepath.Rel(found.GOMODCACHE, found.GOROOT)
	needsLink := err == nil && filepath.IsLocal(inside)
	digest := sha256.Sum256(fmt.Append(nil, found.GOROOT, needsLink, texts))
	t := &Toolchain{dir: filepath.Join(cache, "zksim", fmt.Sprintf("%x", digest[:8])), goroot: found.GOROOT}
	if needsLink {
		t.goroot = filepath.Join(t.dir, rootLink)
	}
	if !t.isWritten() {
		if err := t.write(texts, found.GOROOT); err != nil {
			return nil, err
		}
	}
	if _, isKnown := releaseOf(found.GOVERSION); isKnown {
		return t, nil
	}
	return t, t.selfTest(found.GOVERSION)
}

const (
	indexName = "overlay.json"
	rootLink  = "goroot"
)

func (t *Toolchain) isWritten() bool {
	_, err := os.Stat(filepath.Join(t.dir, indexName))
	return err == nil
}

// write fills dir in one rename, since go test starts several packages' tests at once.
func (t *Toolchain) write(texts map[string]string, goroot string) error {
	if err := os.MkdirAll(filepath.Dir(t.dir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(t.dir), "draft")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if t.goroot != goroot {
		if err := os.Symlink(goroot, filepath.Join(draft, rootLink)); err != nil {
			return err
		}
	}
	index := struct{ Replace map[string]string }{make(map[string]string)}
	for name, text := range texts {
		flat := strings.ReplaceAll(name, "/", "_")
		if err := os.WriteFile(filepath.Join(draft, flat), []byte(text), 0o600); err != nil {
			return err
		}
		index.Replace[filepath.Join(t.goroot, "src", name)] = filepath.Join(t.dir, flat)
	}
	encoded, err := json.Marshal(index)
	if err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(draft, indexName), encoded, 0o600); err != nil {
		return err
	}
	if err := os.Rename(draft, t.dir); err != nil && !t.isWritten() {
		return err
	}
	return nil
}

// Go is a go command that takes build flags, such as "go test", with the overlay and the given arguments.
func (t *Toolchain) Go(ctx context.Context, verb string, args ...string) *exec.Cmd {
	args = append([]string{verb, "-overlay", filepath.Join(t.dir, indexName)}, args...)
	cmd := exec.CommandContext(ctx, filepath.Join(t.goroot, "bin", "go"), args...)
	cmd.Env = append(os.Environ(), "GOROOT="+t.goroot, "GOTOOLCHAIN=local")
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	return cmd
}
