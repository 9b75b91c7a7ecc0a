package http

import (
	zksim "internal/synctest"
	"slices"
	"sync"
)

// Each simulated process has its own copy of every Transport, and of
// DefaultServeMux, as a real one has.

func zksimOwn[T any](shared *T, create func() *T) *T {
	process, ok := zksim.Hooks().(interface{ Variables() *sync.Map })
	if !ok {
		return shared
	}
	own, ok := process.Variables().Load(shared)
	if !ok {
		own, _ = process.Variables().LoadOrStore(shared, create())
	}
	return own.(*T)
}

func (t *Transport) zksimOwn() *Transport {
	if t.zksimIsCopy {
		return t
	}
	return zksimOwn(t, func() *Transport {
		own := t.Clone()
		own.zksimIsCopy = true
		protocols, _ := t.altProto.Load().(map[string]RoundTripper)
		for scheme, transport := range protocols {
			if scheme != "https" { // That one leads to t's own connections.
				own.RegisterProtocol(scheme, transport)
			}
		}
		// Clone copies the offer of HTTP/2, but not the means.
		own.ForceAttemptHTTP2 = own.ForceAttemptHTTP2 || own.TLSClientConfig != nil && slices.Contains(own.TLSClientConfig.NextProtos, "h2")
		return own
	})
}

func (mux *ServeMux) zksimOwn() *ServeMux {
	if mux != &defaultServeMux {
		return mux
	}
	return zksimOwn(mux, NewServeMux)
}

// findHandler also finds what packages have registered as the program began.
func (mux *ServeMux) findHandler(r *Request) (Handler, string, *pattern, []string) {
	own := mux.zksimOwn()
	handler, text, pattern, matches := own.plainFindHandler(r)
	if text == "" && own != mux {
		if shared, text, pattern, matches := mux.plainFindHandler(r); text != "" {
			return shared, text, pattern, matches
		}
	}
	return handler, text, pattern, matches
}
