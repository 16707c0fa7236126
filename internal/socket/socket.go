// Package socket makes TCP connections cheaper for streams that carry a few
// bytes at a time and mostly wait. It changes nothing except on Linux.
package socket

import (
	"context"
	"net"
)

// Listener returns a listener that accepts lean connections.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) { return lean(l.Listener.Accept()) }

// Dial returns a function that dials lean connections with d.
func Dial(d *net.Dialer) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		return lean(d.DialContext(ctx, network, address))
	}
}
