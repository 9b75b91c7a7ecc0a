package lockstep

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"

	"github.com/zksim/zksim/internal/sim/filetree"
	"github.com/zksim/zksim/internal/sim/goruntime/overlay"
)

// workshop is what the programs of this whole process share. Its janitor removes it.
type workshop struct {
	toolchain       *overlay.Toolchain
	binaries, trees string
	treesSoFar      atomic.Uint32

	janitor  *exec.Cmd
	lifeline io.Closer // the janitor's input
	devNull  *os.File
	null     uintptr // its descriptor
}

func newWorkshop() (w *workshop, err error) {
	w = new(workshop)
	if w.toolchain, err = overlay.Prepare(); err != nil {
		return nil, err
	}
	var errs [4]error
	w.binaries, errs[0] = overlay.NewDraftDir()
	w.trees, errs[1] = newTempDir()
	w.devNull, errs[2] = os.OpenFile(os.DevNull, os.O_RDWR, 0)
	w.null, w.janitor = w.devNull.Fd(), newJanitor(w.binaries, w.trees)
	w.lifeline, errs[3] = w.janitor.StdinPipe()
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	return w, w.janitor.Start()
}

// newTempDir gives a path with no symbolic link in it, as the system reports those of open files.
func newTempDir() (string, error) {
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		parent, err = filepath.EvalSymlinks(parent)
	}
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(parent, "zksim-")
}

// NewTree is for a program that starts with b. It does not draw on a run's random numbers.
func (b *Binary) NewTree() *filetree.Tree {
	return filetree.New(fmt.Sprintf("%s/%08x", b.workshop.trees, b.workshop.treesSoFar.Add(1)))
}
