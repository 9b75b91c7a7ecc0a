package zkclient

import (
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// ErrLeaseLapsed is the cause of a lease that ended because the server went
// unheard for too long. The session may still be alive. Test it with errors.Is:
// if the server's writes were slow, the cause wraps it and says so.
var ErrLeaseLapsed = lease.ErrLapsed

// The codes of ZooKeeper 3.9 that go-zookeeper has no value for. A [Client] returns
// these, also in the results of a multi. For a bare *zk.Conn, see [NameError].
var (
	ErrSystemError             = proto.SystemError.Err()             // -1
	ErrRuntimeInconsistency    = proto.RuntimeInconsistency.Err()    // -2: in a multi, after the operation that failed
	ErrDataInconsistency       = proto.DataInconsistency.Err()       // -3
	ErrConnectionLoss          = proto.ConnectionLoss.Err()          // -4
	ErrMarshallingError        = proto.MarshallingError.Err()        // -5
	ErrUnimplemented           = proto.Unimplemented.Err()           // -6: also for a TTL node where those are off
	ErrOperationTimeout        = proto.OperationTimeout.Err()        // -7
	ErrUnknownSession          = proto.UnknownSession.Err()          // -12
	ErrNewConfigNoQuorum       = proto.NewConfigNoQuorum.Err()       // -13
	ErrReconfigInProgress      = proto.ReconfigInProgress.Err()      // -14
	ErrInvalidCallback         = proto.InvalidCallback.Err()         // -113
	ErrNotReadOnly             = proto.NotReadOnly.Err()             // -119
	ErrEphemeralOnLocalSession = proto.EphemeralOnLocalSession.Err() // -120
	ErrNoWatcher               = proto.NoWatcher.Err()               // -121
	ErrRequestTimeout          = proto.RequestTimeout.Err()          // -122
	ErrAuthRequired            = proto.AuthRequired.Err()            // -124: the connection is closed after it
	ErrQuotaExceeded           = proto.QuotaExceeded.Err()           // -125
	ErrThrottled               = proto.Throttled.Err()               // -127: not applied; see [ServerBusy]
)

// NameError turns a bare *zk.Conn's "unknown error: -127" into [ErrThrottled], and so on. It leaves other errors alone.
func NameError(err error) error { return proto.Named(err) }

// LinkFailed reports whether a call failed for its connection or session, and
// not for what it asked. Such a call may succeed if it is made again. Unless the
// error is zk.ErrNoServer, it may also have been applied.
func LinkFailed(err error) bool {
	trouble := proto.TroubleOf(err)
	return trouble == proto.Interrupted || trouble == proto.Disconnected
}

// ServerBusy reports whether a server has turned a call away for the moment, as with
// [ErrThrottled]. The call was not applied, and should be made again after a pause.
func ServerBusy(err error) bool { return proto.TroubleOf(err) == proto.Busy }

// callError names a server's code, and replaces the raw transport error of a failed write.
func callError(err error) error {
	if err == nil {
		return nil
	}
	_, isNet := errors.AsType[net.Error](err)
	_, isErrno := errors.AsType[syscall.Errno](err)
	if isNet || isErrno || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, io.EOF) {
		return zk.ErrConnectionClosed
	}
	return proto.Named(err)
}
