package zkmem

import (
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// AllSessions stands for every session in Expire, Disconnect, Partition and Heal.
const AllSessions int64 = server.AllSessions

// Expire ends a session now, with no warning, and reports whether it was alive.
// Its client finds out when it reconnects, and then opens a new one.
func (s *Server) Expire(session int64) bool { return s.faulty("Expire").Expire(session) }

// Disconnect breaks a session's connection, losing what is in flight, and
// reports whether the session is alive. Its client reconnects and resumes it.
func (s *Server) Disconnect(session int64) bool { return s.faulty("Disconnect").Disconnect(session) }

// Partition lets nothing pass between a session's client and the server until
// Heal, and reports whether the session is alive. A client notices within two
// thirds of the session timeout; the session expires after all of it. With
// [AllSessions], no new session can be opened either, until the first Heal.
func (s *Server) Partition(session int64) bool {
	return s.faulty("Partition").Partition(session, network.BothWays)
}

// PartitionRequests is Partition in one direction: the client still gets events, and the server hears nothing.
func (s *Server) PartitionRequests(session int64) bool {
	return s.faulty("PartitionRequests").Partition(session, network.UpOnly)
}

// PartitionReplies is Partition in one direction: the client's calls land, and it hears nothing.
// Its handshakes can keep its session alive.
func (s *Server) PartitionReplies(session int64) bool {
	return s.faulty("PartitionReplies").Partition(session, network.DownOnly)
}

// Heal ends a partition, by the same id even if that session has expired, and
// reports whether there was one. What was held up arrives, unless its
// connection was given up meanwhile.
func (s *Server) Heal(session int64) bool { return s.faulty("Heal").Heal(session) }

// Stop halts every member. Tree and sessions are kept for [Server.Restart].
func (s *Server) Stop() { s.faulty("Stop").Stop() }

// Restart stops the server if it is running, and starts it on the same ports
// with its tree and sessions. Every session gets its whole timeout afresh.
func (s *Server) Restart() error { return s.faulty("Restart").Restart() }

// RestartEmpty is Restart after the loss of all data. Like a real server, it
// then hangs up on each client that has seen a later zxid than its own.
func (s *Server) RestartEmpty() error { return s.faulty("RestartEmpty").RestartEmpty() }
