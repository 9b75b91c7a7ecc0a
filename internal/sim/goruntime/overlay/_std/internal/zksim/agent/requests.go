package agent

import (
	zksim "internal/synctest"
	"internal/zksim/record"
)

// Answer has a failure in Value, if that is negative.
type Answer struct {
	Value int64
	Data  []byte
}

var (
	lastID  int32
	waiting = map[int32]chan Answer{}
	hasRoom = map[int32]bool{}
)

// Speak keeps the program from running ahead any further in this turn.
func Speak() {
	if !hasSpoken {
		hasSpoken = true
		send(record.Header{Op: record.Speaks, Value: now}, nil)
	}
}

// Tell makes a request that has no answer.
func Tell(op record.Op, handle int32, value int64, data []byte) {
	Speak()
	send(record.Header{Op: op, Handle: handle, Value: value}, data)
}

// Ask makes one that is answered in a later turn.
func Ask(op record.Op, handle int32, value int64, data []byte) (id int32, answer <-chan Answer) {
	lastID++
	waiting[lastID] = make(chan Answer, 1)
	Speak()
	send(record.Header{Op: op, ID: lastID, Handle: handle, Value: value}, data)
	return lastID, waiting[lastID]
}

// Call is Ask, and the wait.
func Call(op record.Op, handle int32, value int64, data []byte) Answer {
	_, answer := Ask(op, handle, value, data)
	return <-answer
}

func takeAnswer(h record.Header, data []byte) {
	waiting[h.ID] <- Answer{h.Value, append([]byte(nil), data...)}
	delete(waiting, h.ID)
}

// Credit is what has been written to a socket with no answer.
type Credit struct{ turn, used int }

// Spend reports whether a write would surely succeed at once.
func (c *Credit) Spend(handle int32, size int) bool {
	if c.turn != turns {
		*c = Credit{turn: turns}
	}
	c.used += size
	return hasRoom[handle] && c.used <= record.Room && now <= turn.Undisturbed
}

// Cancel lasts for the turn. It follows whatever may leave less room.
func (c *Credit) Cancel() { *c = Credit{turns, record.Room + 1} }

// Forget follows the closing of a socket.
func Forget(handle int32) { delete(hasRoom, handle) }

// Resolve gives the real path for a name in a real directory, or in the working one if that is empty. Or it gives an error number.
func Resolve(intent record.Intent, dir, name string) (path string, errno int) {
	send(record.Header{Op: record.Path, Handle: int32(intent)}, bytesOf(dir+"\x00"+name))
	h, data := receive()
	if h.Value < 0 && len(data) > 0 {
		Refuse(string(data))
	}
	return string(data), int(-h.Value)
}

// changes counts those to files, by their names less any digits.
var changes = map[string]int{}

// AwaitStep precedes a change to a file, so that a crash can come first. Of very many that are alike, only some wait.
func AwaitStep(change string) {
	const first, thenEvery = 100, 101
	var form []byte
	for i := range len(change) {
		if change[i] < '0' || change[i] > '9' {
			form = append(form, change[i])
		}
	}
	changes[string(form)]++
	if count := changes[string(form)]; !zksim.Owned() || count > first && count%thenEvery != 0 {
		Speak()
		return
	}
	sendOwnStack()
	Call(record.ChangesFile, 0, 0, bytesOf(change))
}

// Nobody else has a program's pipes, so only its own system calls make one ready.
var pipeWaiters []chan struct{}

// AwaitPipes returns when it is worth trying again.
func AwaitPipes() {
	woken := make(chan struct{})
	pipeWaiters = append(pipeWaiters, woken)
	<-woken
}

// StirPipes follows whatever may have made one ready.
func StirPipes() {
	all := pipeWaiters
	pipeWaiters = nil
	for _, woken := range all {
		close(woken)
	}
}
