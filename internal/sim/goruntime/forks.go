package goruntime

import (
	"bytes"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// forkMark is a method that every fork of go-zookeeper has, and that is never inlined. An import
// path would not do, since a fork may have any. The overlay's zksim_buffer.go goes by the same.
const forkMark = "(*Conn).sendSetWatches"

// forkPrefixes has, for go-zookeeper and each fork in this program or another, the start of its functions' names.
var forkPrefixes = sync.OnceValue(func() *atomic.Pointer[[]string] {
	var prefixes []string
	for function := range linkedFunctions() {
		if prefix, ok := strings.CutSuffix(function, forkMark); ok {
			prefixes = append(prefixes, prefix)
		}
	}
	all := new(atomic.Pointer[[]string])
	all.Store(&prefixes)
	return all
})

// AddForksOf adds those in another program, whose names are in its file with a zero byte after each. Calls must not overlap.
func AddForksOf(binary []byte) {
	prefixes := slices.Clone(*forkPrefixes().Load())
	for pieces := bytes.Split(binary, []byte(forkMark+"\x00")); len(pieces) > 1; pieces = pieces[1:] {
		prefixes = append(prefixes, string(pieces[0][bytes.LastIndexByte(pieces[0], 0)+1:]))
	}
	forkPrefixes().Store(new(slices.Compact(slices.Sorted(slices.Values(prefixes)))))
}

// InStockClient returns a function's own name, if it is in go-zookeeper or a fork.
func InStockClient(function string) (name string, ok bool) {
	for _, prefix := range *forkPrefixes().Load() {
		if name, ok := strings.CutPrefix(function, prefix); ok {
			return name, true
		}
	}
	return "", false
}

// IsStockClient is true of the code of go-zookeeper and its forks.
func (f Frame) IsStockClient() bool {
	_, ok := InStockClient(f.Function)
	return ok
}
