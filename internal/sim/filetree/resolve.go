package filetree

import (
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// Refusal is an error that a real machine would not give.
type Refusal string

func (r Refusal) Error() string { return string(r) }

// Unwrap gives what the program gets.
func (r Refusal) Unwrap() error { return syscall.EPERM }

var (
	harmlessDevices = []string{"/dev/null", "/dev/zero", "/dev/random", "/dev/urandom"}
	outputs         = []string{"/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2", "/proc/self/fd/1", "/proc/self/fd/2"}
)

// Resolve gives the real path for an absolute one of the program's, which need not be clean.
func (t *Tree) Resolve(whole string, intent record.Intent) (string, error) {
	e, err := t.walk(t.Disguise(whole), intent&record.NoFollow == 0)
	intent &^= record.NoFollow
	opens := intent == record.Open || intent == record.Create || intent == record.Update
	switch {
	case err != nil:
		return "", err
	case isPerProcess(e.name):
		return resolvePerProcess(e.name, intent)
	case e.info == nil:
		return t.resolveMissing(e.name, intent)
	case intent == record.Look:
		return e.realPath, nil
	case intent == record.Enter && !e.isDir():
		return "", syscall.ENOTDIR
	case intent == record.Make:
		return "", syscall.EEXIST
	case opens && slices.Contains(harmlessDevices, e.realPath):
		return e.realPath, nil
	case e.info.Mode()&(fs.ModeDevice|fs.ModeNamedPipe|fs.ModeSocket) != 0:
		return "", Refusal("it cannot use " + e.name + ": a simulated program has no real device, pipe or socket")
	case intent == record.Open && e.isOwn && e.isDir():
		return t.listing(e.name)
	case intent == record.Open, intent == record.Enter:
		return e.realPath, nil
	case opens, intent == record.Alter:
		return t.own(e.name), t.copyUp(e)
	}
	return t.resolveToRemove(e, intent)
}

func resolvePerProcess(name string, intent record.Intent) (string, error) {
	switch {
	case intent == record.Look || intent == record.Open:
		return name, nil
	case slices.Contains(outputs, name) && (intent == record.Create || intent == record.Update):
		return record.Output, nil
	}
	return "", Refusal("it cannot change " + name + ": that is the real machine's")
}

func (t *Tree) resolveMissing(name string, intent record.Intent) (string, error) {
	if !slices.Contains([]record.Intent{record.Create, record.Make, record.MoveAway, record.Replace}, intent) {
		return "", syscall.ENOENT
	}
	return t.own(name), t.copyUpDir(path.Dir(name))
}

// resolveToRemove makes all that is there the program's own, so that the call has its true outcome.
func (t *Tree) resolveToRemove(e entry, intent record.Intent) (string, error) {
	switch {
	case e.name == "/":
		return "", syscall.EBUSY
	case e.isDir() && intent == record.Unlink:
		return "", syscall.EISDIR
	case e.isDir() && intent == record.RemoveDir && len(t.children(e.name)) > 0:
		return "", syscall.ENOTEMPTY
	}
	left := mostCopies
	if err := t.copyUpAll(e, &left); err != nil {
		return "", err
	}
	t.hidden[e.name] = true
	return t.own(e.name), nil
}
