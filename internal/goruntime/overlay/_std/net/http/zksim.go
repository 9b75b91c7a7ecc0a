package http

import (
	zksim "internal/synctest"
	"sync"
)

// Each simulated process has a DefaultTransport and a DefaultServeMux of its
// own, as a real one has.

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
	if t != zksimDefaultTransport {
		return t
	}
	return zksimOwn(t, t.Clone)
}

// zksimDefaultTransport stays as it is if the program wraps DefaultTransport.
var zksimDefaultTransport *Transport

func init() { zksimDefaultTransport = DefaultTransport.(*Transport) }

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
