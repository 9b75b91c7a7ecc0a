package lockstep

import (
	"errors"
	"path"
	"strings"
	"syscall"

	"github.com/zksim/zksim/internal/sim/filetree"
	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// files is a program's tree, as one life has it.
type files struct {
	*filetree.Tree
	workingDir string
}

// answer is the record for a [record.Path]. With a refusal it has the reason.
func (f *files) answer(m message) []byte {
	dir, name, _ := strings.Cut(string(m.data), "\x00")
	text, err := f.resolve(record.Intent(m.Handle), dir, name)
	if err == nil {
		return appendRecord(nil, record.Header{Op: record.Answer}, []byte(text))
	}
	refusal, _ := errors.AsType[filetree.Refusal](err)
	return appendRecord(nil, record.Header{Op: record.Answer, Value: errorNumber(err, syscall.EIO)}, []byte(refusal))
}

func (f *files) resolve(intent record.Intent, dir, name string) (string, error) {
	switch {
	case intent == record.WorkingDir:
		return f.workingDir, nil
	case intent == record.Adopt && (f.IsOwn(dir) || !path.IsAbs(dir)):
		return "", nil
	case intent == record.Adopt:
		return f.Resolve(f.NameOf(dir), record.Alter)
	case dir == "" && name == "":
		return "", syscall.ENOENT
	case path.IsAbs(name):
	case dir == "":
		name = f.workingDir + "/" + name
	case !path.IsAbs(dir):
		return "", syscall.EBADF
	case name == "":
		name = f.NameOf(dir)
	default:
		name = f.NameOf(dir) + "/" + name
	}
	realPath, err := f.Resolve(name, intent)
	if intent == record.Enter && err == nil {
		f.workingDir = f.NameOf(realPath)
	}
	return realPath, err
}

// errorNumber is as an answer has it.
func errorNumber(err error, otherwise syscall.Errno) int64 {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return -int64(errno)
	}
	return -int64(otherwise)
}
