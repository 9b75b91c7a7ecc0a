// Package port keeps a TCP port for a server that stops and starts again.
package port

import "net"

// Reservation is an address on which its owner listens from time to time. In between, a dial is
// refused. On Linux, the system meanwhile gives the port to nobody who asks for a free one.
type Reservation struct {
	addr    *net.TCPAddr
	release func()
}

// Reserve takes a "host:port". Port 0 picks a free one.
func Reserve(address string) (*Reservation, error) {
	addr, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, err
	}
	release, err := hold(addr)
	if err != nil {
		return nil, &net.OpError{Op: "listen", Net: "tcp", Addr: addr, Err: err}
	}
	return &Reservation{addr, release}, nil
}

// Listen opens the port, until the listener is closed.
func (r *Reservation) Listen() (net.Listener, error) {
	ln, err := net.ListenTCP("tcp", r.addr)
	if err != nil {
		return nil, err
	}
	r.addr.Port = ln.Addr().(*net.TCPAddr).Port
	return closingAtOnce(ln), nil
}

// Release gives the port up. It may be called again.
func (r *Reservation) Release() { r.release() }
