package recipes

import "errors"

var (
	// ErrLocked is returned by a Try method that would have had to wait.
	ErrLocked = errors.New("held by another")

	// ErrLost is returned for a hold or claim that ended before its owner gave
	// it up. The error also wraps the cause.
	ErrLost = errors.New("hold was lost")

	// ErrReleased is the cause of a hold that its owner gave up, and the error
	// for using it after that.
	ErrReleased = errors.New("hold was released")

	// ErrNodeDeleted is the cause of a hold whose node somebody else deleted.
	ErrNodeDeleted = errors.New("node was deleted")

	// ErrOutcomeUnknown is returned for a write that may or may not have been
	// applied. Making it again may apply it twice.
	ErrOutcomeUnknown = errors.New("outcome unknown")

	// ErrSequenceOverflow is returned once a path has used up its 2³¹ sequence
	// numbers. Deleting the path when it is idle starts them afresh.
	ErrSequenceOverflow = errors.New("sequence numbers are used up: delete the path when it is idle")

	// ErrForeignNode is returned where another kind of lock or election has a
	// contender on the same path. Neither would wait for the other.
	ErrForeignNode = errors.New("another kind of lock or election uses this path")

	// ErrTooLarge is returned for a request that a server would not answer.
	ErrTooLarge = errors.New("too large for ZooKeeper")
)
