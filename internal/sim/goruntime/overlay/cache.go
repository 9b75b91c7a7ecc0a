package overlay

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// unusedFor is how long a build stays in the cache.
const unusedFor = 7 * 24 * time.Hour

func buildsDir() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "zksim", "builds"), err
}

// NewDraftDir makes a directory for [Toolchain.Update], which the caller is to remove.
func NewDraftDir() (string, error) {
	dir, err := buildsDir()
	if err == nil {
		err = os.MkdirAll(dir, 0o700)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, "draft")
}

// CachedPath has one file for each key, so that builds of other code, or with another Go, are never taken for each other.
func (t *Toolchain) CachedPath(key []string) (string, error) {
	dir, err := buildsDir()
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", t.dir, key))
	return filepath.Join(dir, fmt.Sprintf("%x.exe", digest[:8])), err
}

// Update has build write a binary to draft. The earlier one is put there first, since only the go command can tell whether that
// is up to date. The result then takes its place in one rename, as another process may start it at any moment.
func (t *Toolchain) Update(draft string, key []string, build func() error) error {
	cached, err := t.CachedPath(key)
	if err != nil {
		return err
	}
	_ = os.Link(cached, draft) // With no earlier build to look at, the go command makes one.
	if err := build(); err != nil {
		return err
	}
	defer prune(filepath.Dir(cached))
	if os.Link(draft, draft+".new") != nil { // Not every file system has links.
		if err := copyExecutable(draft, draft+".new"); err != nil {
			return err
		}
	}
	return os.Rename(draft+".new", cached)
}

// prune removes the builds that nobody uses. The go command touches one that it finds up to date.
func prune(dir string) {
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && time.Since(info.ModTime()) > unusedFor {
			os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

func copyExecutable(from, to string) error {
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return os.WriteFile(to, content, 0o700)
}
