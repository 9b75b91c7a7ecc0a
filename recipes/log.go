package recipes

import (
	"context"
	"log/slog"
)

// WithLogger makes a recipe say when it acquires, loses, retries and gives up. A
// queue's claims, of which there are many, are at debug level unless they go wrong.
// The default is the logger from zkclient.WithLogger, and without that silence.
func WithLogger(logger *slog.Logger) Option {
	return func(r *recipe) { r.logger = logger }
}

func errorAttr(err error) slog.Attr { return slog.Any("error", err) }

// logLife reports that a hold has begun, and later how it ends.
func (h *Hold) logLife(routine slog.Level) {
	if h.logger == nil {
		return
	}
	fence := slog.Int64("fence", h.fence)
	h.log(routine, "acquired", fence)
	context.AfterFunc(h.ctx, func() {
		if h.wasLost() {
			h.log(slog.LevelWarn, "lost", fence, errorAttr(context.Cause(h.ctx)))
		} else {
			h.log(routine, "released", fence)
		}
	})
}
