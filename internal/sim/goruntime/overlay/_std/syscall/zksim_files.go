//go:build linux || darwin

package syscall

import (
	zksim "internal/synctest"
	"sync"
	"unsafe"
)

// zksimFile is a descriptor that a simulated process has opened.
type zksimFile struct {
	owner unsafe.Pointer
	close func() error // nil for a bare one, which a finalizer may yet close
}

// zksimFiles has them by their numbers.
var zksimFiles sync.Map

// A map draws a random number at first use, which must not be a simulation's.
func init() { zksimFiles.Load(0) }

// ZksimOpened gives a descriptor to the caller's process, if it has one.
func ZksimOpened(fd int, close func() error) {
	if owner := zksim.Owner(); owner != nil {
		zksimFiles.Store(fd, zksimFile{owner, close})
	}
}

// ZksimCloses precedes the closing of a descriptor, by anybody.
func ZksimCloses(fd int) { zksimFiles.Delete(fd) }

// ZksimReleaseFiles frees the locks on an owner's files. It closes them too if that has crashed.
// At a run's end they stay open, since one may be a logger's, in a package variable.
func ZksimReleaseFiles(owner unsafe.Pointer, crashed bool) {
	for fd, value := range zksimFiles.Range {
		file := value.(zksimFile)
		if file.owner != owner || !zksimForgets(fd) {
			continue
		}
		if crashed && file.close != nil {
			file.close()
		} else {
			zksimUnlock(fd.(int))
		}
	}
}

func zksimForgets(fd any) (wasOpen bool) {
	_, wasOpen = zksimFiles.LoadAndDelete(fd)
	return wasOpen
}
