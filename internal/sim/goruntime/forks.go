package goruntime

import (
	"strings"
	"sync"
)

// forkMark is a method that every fork of go-zookeeper has, and that is never inlined. An import
// path would not do, since a fork may have any. The overlay's zksim_buffer.go goes by the same.
const forkMark = "(*Conn).sendSetWatches"

// forkPrefixes has, for go-zookeeper and each fork in the program, the start of its functions' names.
var forkPrefixes = sync.OnceValue(func() (prefixes []string) {
	for function := range linkedFunctions() {
		if prefix, ok := strings.CutSuffix(function, forkMark); ok {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
})

// InStockClient returns a function's own name, if it is in go-zookeeper or a fork.
func InStockClient(function string) (name string, ok bool) {
	for _, prefix := range forkPrefixes() {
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
