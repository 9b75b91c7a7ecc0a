package goruntime

import "testing"

// Conn makes this package a fork, under a path with no zk in it.
type Conn struct{}

//go:noinline
func (*Conn) sendSetWatches() {}

func TestAForkIsKnownByItsCodeAndNotItsPath(t *testing.T) {
	new(Conn).sendSetWatches()
	if name, ok := InStockClient(Module + "internal/sim/goruntime.(*Conn).request"); !ok || name != "(*Conn).request" {
		t.Errorf("a fork's method is %q, %v", name, ok)
	}
	if _, ok := InStockClient("example.com/app/zk.(*Conn).request"); ok {
		t.Error("a package is taken for a fork by its name")
	}
}
