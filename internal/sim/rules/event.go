package rules

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Kind says what an [Event] is.
type Kind uint8

// The kinds, with the fields that each has.
const (
	Started   Kind = iota // a life of Process begins
	Exited                // Process, a service that nobody has asked to; Died follows
	Died                  // Process
	Faulted               // a fault begins, and lasts Until
	Opened                // Process has got Session
	Closed                // Session, by its client
	Expired               // Session
	Sent                  // Process has handed over Request, which may go no further
	Arrived               // Request of Process, at a server
	Committed             // Request of Session, which is a write, with its Reply
	Heard                 // Process has the Reply to Request, or a watch event, under Session
)

// Event is one line of a history. Its request and reply are not kept.
type Event struct {
	Kind    Kind
	At      time.Duration
	Step    int // the index of the choice in which it happens
	Process int
	Session int64
	Until   time.Duration
	Request *proto.Request
	Reply   *proto.Reply
}

// Call is where a request is in a run: the step in which it arrived or, if it never did, was made.
type Call struct {
	Process, Step int
	Op            proto.Op
	Path          string
	HasArrived    bool
}

func callOf(e *Event, req *proto.Request) Call {
	return Call{Process: e.Process, Step: e.Step, Op: req.Op, Path: req.Path, HasArrived: e.Kind == Arrived}
}

// Process is what a history does not say of one, as it is now.
type Process struct {
	Name      string
	IsService bool
	IsAtWork  bool // it has not returned, nor been asked to stop
}

// parts are the operations of a multi, or else the request alone.
func parts(req *proto.Request, reply *proto.Reply, each func(*proto.Request, *proto.Reply)) {
	if len(req.Ops) == 0 {
		each(req, reply)
		return
	}
	for i := range req.Ops {
		switch {
		case reply == nil:
			each(&req.Ops[i], nil)
		case i < len(reply.Results) && (reply.Results[i].Err != proto.OK || reply.Failure() == proto.OK):
			each(&req.Ops[i], &reply.Results[i])
		}
	}
}
