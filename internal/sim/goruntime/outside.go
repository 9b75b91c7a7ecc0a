package goruntime

import (
	"context"
	"net"
	"sync"
	"testing"
)

// PrepareOutside has the standard library make now, outside any bubble, the
// channels that it makes on first use. Without the overlay, to use one from
// another bubble than its own ends the program.
func PrepareOutside(t *testing.T) {
	if ctx := t.Context(); ctx != nil { // A benchmark has only a zero T to lend.
		ctx.Done()
	}
	prepareResolver()
}

var prepareResolver = sync.OnceFunc(func() {
	ended, cancel := context.WithCancel(context.Background())
	cancel()
	_, _ = net.DefaultResolver.LookupHost(ended, "localhost") // Only its reading of the configuration matters.
})
