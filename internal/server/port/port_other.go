//go:build !linux

package port

import "net"

// hold does nothing: other systems do not let a listener share its port, or do not refuse dials to one that is only bound.
func hold(*net.TCPAddr) (release func(), err error) { return func() {}, nil }

func closingAtOnce(ln *net.TCPListener) net.Listener { return ln }
