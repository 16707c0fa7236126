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

// A Hurrier is a connection that can be written to without waiting for its reader.
type Hurrier interface {
	// Hurry makes writes return at once until Relax, keeping what the network does
	// not take. It reports false, and does nothing, while an earlier write waits.
	Hurry() bool
	// Relax sends what was kept. The next write waits for that, and reports a failure.
	Relax()
}

type hurrierKey struct{}

// ConnContext is for the field of that name of an [net/http.Server] that speaks
// only HTTP/1, where a response has its connection to itself.
func ConnContext(ctx context.Context, c net.Conn) context.Context {
	return context.WithValue(ctx, hurrierKey{}, c)
}

// HurrierOf returns the connection of a request's context, or nil if it cannot hurry.
func HurrierOf(ctx context.Context) Hurrier {
	h, _ := ctx.Value(hurrierKey{}).(Hurrier)
	return h
}
