package bubble

import "context"

type giveUpKey struct{}

// WithGiveUpListener has a client call listen, on the caller's goroutine, as a context ends a call. That is
// the simulator's last chance to see the call's source line, since another goroutine sends the request.
func WithGiveUpListener(ctx context.Context, listen func()) context.Context {
	return context.WithValue(ctx, giveUpKey{}, listen)
}

// GiveUpListener is nil outside a simulation.
func GiveUpListener(ctx context.Context) func() {
	listen, _ := ctx.Value(giveUpKey{}).(func())
	return listen
}
