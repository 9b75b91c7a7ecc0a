package sched

import (
	"cmp"
	"fmt"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// NamedView is the View of a real run. Its names outlast changes to the program, and saved failures have them.
type NamedView interface {
	View
	Name(who int32) string
	// Does says what a process does in one of its options.
	Does(option int) string
}

var _ NamedView = (*view)(nil)

func (v *view) Name(who int32) string { return v.world.machine(who).Name }

func (v *view) Does(option int) string {
	o := &v.options.all[option]
	switch verb := [...]string{StepRequest: "sends ", StepReply: "receives "}; {
	case o.Restarts:
		return fmt.Sprint("restarts after ", *o.wait.Backoff)
	case o.Starts && o.wait.Name != "":
		return "starts " + form.Of(o.wait.Name)
	case o.Starts:
		return "starts"
	case o.Kind == StepResume:
		return cmp.Or(form.Of(o.wait.Does), "goes on")
	case o.Peer != Nobody:
		return verb[o.Kind] + "bytes, with " + v.Name(o.Peer)
	case o.move.Message() == network.EOF:
		return verb[o.Kind] + "the end of its connection"
	default:
		return verb[o.Kind] + zksteer.DescribeForm(o.move)
	}
}
