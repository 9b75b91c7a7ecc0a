package recipes

import (
	"bytes"
	"cmp"
	"context"
)

// Membership keeps a process in a [Group].
type Membership struct {
	group   *Group
	ctx     context.Context
	end     context.CancelCauseFunc
	changes chan dataChange
	gone    chan struct{}
	err     error // from removing the last node; set before gone is closed
}

// dataChange is a call to SetData.
type dataChange struct {
	data   []byte
	listed chan struct{}
}

// maintain replaces the member's node whenever it is in doubt, or its data is to
// change. The new one comes first, so that the member is listed throughout if the
// old one still exists.
func (m *Membership) maintain(hold *Hold, member Member) {
	defer close(m.gone)
	for hold != nil {
		var change dataChange
		select {
		case <-hold.ctx.Done():
		case <-m.ctx.Done():
		case change = <-m.changes:
			member.Data = change.data
		}
		t := m.group.ticketFor(member)
		next, err := t.awaitHold(m.ctx, noWait)
		hold.cancel()
		if err != nil {
			m.end(err)
			t.withdraw(context.Background())
		} else if change.listed != nil {
			close(change.listed)
		}
		m.err = m.group.cleanUp(context.Background(), removing(hold.nodes[0]))
		hold = next
	}
}

// SetData changes the member's data, also for when it joins again, and returns
// once that is listed. The member stays listed throughout. If ctx ends after the
// change has begun, it returns [ErrOutcomeUnknown] and the change goes on.
func (m *Membership) SetData(ctx context.Context, data []byte) error {
	return m.group.wrap("set a member's data in", m.setData(ctx, data))
}

func (m *Membership) setData(ctx context.Context, data []byte) error {
	if err := cmp.Or(checkData(data), ctx.Err()); err != nil {
		return err
	}
	change := dataChange{bytes.Clone(data), make(chan struct{})}
	select {
	case m.changes <- change:
	case <-m.ctx.Done():
		return context.Cause(m.ctx)
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case <-change.listed:
		return nil
	case <-m.ctx.Done():
		return context.Cause(m.ctx)
	case <-ctx.Done():
		return outcomeUnknown(ctx.Err())
	}
}

// Context ends when the member no longer joins again. context.Cause gives
// [ErrReleased] after Leave, zk.ErrClosing, or the server's refusal.
func (m *Membership) Context() context.Context { return m.ctx }

// Leave takes the member out of the group. If ctx ends first, that goes on in the background.
func (m *Membership) Leave(ctx context.Context) error {
	m.end(ErrReleased)
	select {
	case <-m.gone:
		return m.group.wrap("leave", m.err)
	case <-ctx.Done():
		return m.group.wrap("leave", ctx.Err())
	}
}
