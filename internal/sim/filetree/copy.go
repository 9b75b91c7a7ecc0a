package filetree

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"strconv"
)

// mostCopies is how many real files a directory may have, for a program to rename it.
const mostCopies = 10_000

// copyUp gives the program its own copy of a real file, or of a directory with nothing in it.
func (t *Tree) copyUp(e entry) error {
	if e.isOwn {
		return nil
	}
	if err := t.copyUpDir(path.Dir(e.name)); err != nil {
		return err
	}
	switch own, mode := t.own(e.name), e.info.Mode(); {
	case mode.IsDir():
		return os.Mkdir(own, mode.Perm()|0o700)
	case mode.IsRegular():
		return errors.Join(copyFile(e.realPath, own, mode.Perm()|0o600), os.Chtimes(own, e.info.ModTime(), e.info.ModTime()))
	case mode&fs.ModeSymlink == 0:
		return Refusal("it cannot move " + e.name + ": that is a real device, pipe or socket")
	}
	target, err := os.Readlink(e.realPath)
	if err != nil {
		return err
	}
	return os.Symlink(target, t.own(e.name))
}

func (t *Tree) copyUpDir(name string) error {
	e, err := t.lookUp(name)
	if err != nil {
		return err
	}
	return t.copyUp(e)
}

func copyFile(from, to string, perm fs.FileMode) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, perm)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Close())
}

func (t *Tree) copyUpAll(e entry, left *int) error {
	if t.hides(e.name) {
		return nil
	}
	*left--
	if *left < 0 {
		return Refusal(fmt.Sprintf("it cannot move a directory with more than %d real files: each would be copied", mostCopies))
	}
	if err := t.copyUp(e); err != nil || !e.isDir() {
		return err
	}
	for name := range t.children(e.name) {
		child, err := t.lookUp(path.Join(e.name, name))
		if err == nil && child.info != nil {
			err = t.copyUpAll(child, left)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func typesIn(dir string) map[string]fs.FileMode {
	types := make(map[string]fs.FileMode)
	entries, _ := os.ReadDir(dir) // Often there is none.
	for _, e := range entries {
		types[e.Name()] = e.Type()
	}
	return types
}

// realChildren are those that still show.
func (t *Tree) realChildren(dir string) map[string]fs.FileMode {
	if t.hides(dir) {
		return make(map[string]fs.FileMode)
	}
	types := typesIn(dir)
	maps.DeleteFunc(types, func(name string, _ fs.FileMode) bool { return t.hidden[path.Join(dir, name)] })
	return types
}

func (t *Tree) children(dir string) map[string]fs.FileMode {
	types := t.realChildren(dir)
	maps.Copy(types, typesIn(t.own(dir)))
	return types
}

// listing is a real directory that can be read in place of one of the program's own.
// If real files show in that, it has an empty stand-in for each file of either kind.
func (t *Tree) listing(dir string) (string, error) {
	if len(t.realChildren(dir)) == 0 {
		return t.own(dir), nil
	}
	if t.listings[dir] == "" {
		t.listings[dir] = t.base + "/listing-" + strconv.Itoa(len(t.listings))
	}
	listing, missing := t.listings[dir], t.children(dir)
	errs := []error{os.MkdirAll(listing, 0o755)}
	for name, kind := range typesIn(listing) {
		if wanted, ok := missing[name]; ok && wanted == kind {
			delete(missing, name)
		} else {
			errs = append(errs, os.Remove(path.Join(listing, name)))
		}
	}
	for name, kind := range missing {
		errs = append(errs, makeStandIn(path.Join(listing, name), kind))
	}
	return listing, errors.Join(errs...)
}

func makeStandIn(name string, kind fs.FileMode) error {
	switch kind {
	case fs.ModeDir:
		return os.Mkdir(name, 0o755)
	case fs.ModeSymlink:
		return os.Symlink(".", name)
	}
	return os.WriteFile(name, nil, 0o644)
}
