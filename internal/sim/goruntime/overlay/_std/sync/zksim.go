package sync

import (
	"internal/race"
	zksim "internal/synctest"
	"unsafe"
)

// A goroutine outside the simulation may have unlocked what a dead process held.
// So Recover tries the lock first, and never unlocks one that is free.
var (
	zksimMutex = zksim.LockKind{
		Unfair: true,
		Try:    func(m unsafe.Pointer) bool { return (*Mutex)(m).mu.TryLock() },
		Wait:   func(m unsafe.Pointer) { (*Mutex)(m).mu.Lock() },
		Recover: func(m unsafe.Pointer) {
			(*Mutex)(m).mu.TryLock()
			(*Mutex)(m).mu.Unlock()
		},
	}
	zksimWriter = zksim.LockKind{
		Try:  func(rw unsafe.Pointer) bool { return (*RWMutex)(rw).plainTryLock() },
		Wait: func(rw unsafe.Pointer) { (*RWMutex)(rw).plainLock() },
		Recover: func(rw unsafe.Pointer) {
			(*RWMutex)(rw).plainTryLock()
			(*RWMutex)(rw).plainUnlock()
		},
	}
	zksimReader = zksim.LockKind{
		Try:     func(rw unsafe.Pointer) bool { return (*RWMutex)(rw).plainTryRLock() },
		Wait:    func(rw unsafe.Pointer) { (*RWMutex)(rw).plainRLock() },
		Recover: func(rw unsafe.Pointer) { (*RWMutex)(rw).plainRUnlock() },
	}
)

func zksimTry(lock unsafe.Pointer, kind *zksim.LockKind) bool {
	zksim.Point()
	locked := kind.Try(lock)
	if !locked {
		zksim.Contends(lock)
	} else if zksim.Owned() {
		zksim.Locked(lock, kind)
	}
	return locked
}

func (m *Mutex) Lock() {
	if !zksim.Lock(unsafe.Pointer(m), &zksimMutex) {
		m.plainLock()
	}
}

func (m *Mutex) TryLock() bool { return zksimTry(unsafe.Pointer(m), &zksimMutex) }

func (m *Mutex) Unlock() {
	if zksim.Unlocks(unsafe.Pointer(m)) {
		m.plainUnlock()
		zksim.Point()
	}
}

func (rw *RWMutex) Lock() {
	if !zksim.Lock(unsafe.Pointer(rw), &zksimWriter) {
		rw.plainLock()
	}
}

func (rw *RWMutex) TryLock() bool { return zksimTry(unsafe.Pointer(rw), &zksimWriter) }

func (rw *RWMutex) Unlock() {
	if zksim.Unlocks(unsafe.Pointer(rw)) {
		rw.plainUnlock()
		zksim.Point()
	}
}

func (rw *RWMutex) RLock() {
	if !zksim.Lock(unsafe.Pointer(rw), &zksimReader) {
		rw.plainRLock()
	}
}

func (rw *RWMutex) TryRLock() bool { return zksimTry(unsafe.Pointer(rw), &zksimReader) }

func (rw *RWMutex) RUnlock() {
	if zksim.Unlocks(unsafe.Pointer(rw)) {
		rw.plainRUnlock()
		zksim.Point()
	}
}

func (wg *WaitGroup) Wait() {
	zksim.Point()
	if !zksim.Owned() || wg.state.Load()>>32 == 0 {
		wg.plainWait()
		return
	}
	zksim.AwaitGroup(unsafe.Pointer(wg))
	race.Acquire(unsafe.Pointer(wg))
}
