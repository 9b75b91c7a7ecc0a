// Package filetree is the file system as one program sees it: the real one, with a tree of the program's own laid
// over that. It finds the real path on which a system call is to be made, and makes that ready. It changes no real file.
package filetree

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// Tree outlasts a program's restarts. A name is an absolute, clean path as the program sees it.
type Tree struct {
	base     string
	isMade   bool
	hidden   map[string]bool   // the names at and under which real files no longer show
	listings map[string]string // by name, the real directories that stand for those with files of both kinds
}

// New returns a tree that is to be kept in base, which need not exist, and has no symbolic link in it.
func New(base string) *Tree {
	return &Tree{base: base, hidden: map[string]bool{record.Home: true}, listings: make(map[string]string)}
}

// own is where a name is if it is the program's own.
func (t *Tree) own(name string) string { return t.base + "/files" + name }

// Home is the real path of [record.Home].
func (t *Tree) Home() (string, error) {
	if t.isMade {
		return t.own(record.Home), nil
	}
	t.isMade = true
	return t.own(record.Home), os.MkdirAll(t.own(record.Home), 0o755)
}

// Remove is for the end of the run.
func (t *Tree) Remove() {
	if !t.isMade || os.RemoveAll(t.base) == nil {
		return
	}
	_ = fs.WalkDir(os.DirFS(t.base), ".", func(name string, entry fs.DirEntry, _ error) error {
		if entry != nil && entry.IsDir() { // The program may have made it read-only.
			_ = os.Chmod(path.Join(t.base, name), 0o700)
		}
		return nil
	})
	os.RemoveAll(t.base)
}

// Disguise takes out of a text the part of each real path that differs from run to run.
func (t *Tree) Disguise(text string) string { return strings.ReplaceAll(text, t.own(""), "") }

// NameOf undoes what Resolve does to a name.
func (t *Tree) NameOf(realPath string) string {
	if name, ok := strings.CutPrefix(realPath+"/", t.own("/")); ok {
		return path.Clean("/" + name)
	}
	for name, listing := range t.listings {
		if listing == realPath {
			return name
		}
	}
	return realPath
}

// IsOwn reports whether a real path is in the tree.
func (t *Tree) IsOwn(realPath string) bool { return strings.HasPrefix(realPath+"/", t.own("/")) }

func (t *Tree) hides(name string) bool {
	for ; name != "/"; name = path.Dir(name) {
		if t.hidden[name] {
			return true
		}
	}
	return false
}

// entry is what a name stands for.
type entry struct {
	name     string
	realPath string
	info     fs.FileInfo // nil if there is nothing
	isOwn    bool
}

func (e entry) isDir() bool { return e.info != nil && e.info.IsDir() }

// lookUp needs the name's parent to be a directory.
func (t *Tree) lookUp(name string) (entry, error) {
	if name == "/" || name == record.Home {
		if _, err := t.Home(); err != nil {
			return entry{}, err
		}
	}
	if t.isMade {
		if info, err := os.Lstat(t.own(name)); !errors.Is(err, fs.ErrNotExist) {
			return entry{name, t.own(name), info, true}, err
		}
	}
	if t.hides(name) {
		return entry{name: name}, nil
	}
	info, err := os.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) {
		return entry{name: name}, nil
	}
	return entry{name, name, info, false}, err
}

// walk follows a path as the kernel would. It stops at one that means something else to each process.
func (t *Tree) walk(whole string, follows bool) (entry, error) {
	const mostLinks = 40
	dir, rest := "/", whole
	for links := 0; links <= mostLinks; {
		part, more, wantsDir := strings.Cut(strings.TrimLeft(rest, "/"), "/")
		name, isLast := path.Join(dir, part), strings.Trim(more, "/") == ""
		if isPerProcess(name) {
			return entry{name: path.Join(name, more)}, nil
		}
		if (name == record.Home || name == "/") && !isLast { // Most runs need no directory to be made.
			dir, rest = name, more
			continue
		}
		e, err := t.lookUp(name)
		switch {
		case err != nil:
			return e, err
		case e.info == nil && !isLast:
			return e, syscall.ENOENT
		case e.info == nil:
			return e, nil
		case e.info.Mode()&fs.ModeSymlink != 0 && (follows || wantsDir):
			target, err := os.Readlink(e.realPath)
			if err != nil {
				return e, err
			}
			if path.IsAbs(target) {
				dir, target = "/", t.Disguise(target)
			}
			rest, links = target+strings.TrimPrefix(strings.TrimLeft(rest, "/"), part), links+1
		case wantsDir && !e.isDir():
			return e, syscall.ENOTDIR
		case isLast:
			return e, nil
		default:
			dir, rest = name, more
		}
	}
	return entry{}, syscall.ELOOP
}

func isPerProcess(name string) bool {
	for _, top := range []string{"/proc/", "/dev/fd/", "/dev/stdin/", "/dev/stdout/", "/dev/stderr/"} {
		if strings.HasPrefix(name+"/", top) {
			return true
		}
	}
	return false
}
