package goruntime

import (
	"iter"
	"reflect"
	"runtime"
	"sort"
)

// linkedFunctions yields the name of each function that has code of its own in the program.
func linkedFunctions() iter.Seq[string] {
	return func(yield func(string) bool) {
		for f := runtime.FuncForPC(endOfCode() - 1); f != nil; f = runtime.FuncForPC(f.Entry() - 1) {
			if !yield(runtime.FuncForPC(f.Entry()).Name()) { // f may be one that is inlined there.
				return
			}
		}
	}
}

// endOfCode is the address after the program's last function.
func endOfCode() uintptr {
	const largestProgram = 1 << 30
	inside := reflect.ValueOf(GoroutineID).Pointer()
	isPastEnd := func(offset int) bool { return runtime.FuncForPC(inside+uintptr(offset)) == nil }
	return inside + uintptr(sort.Search(largestProgram, isPastEnd))
}
