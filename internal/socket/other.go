//go:build !linux || race

package socket

import "net"

// BufferSize is the size of read buffer that suits a lean connection.
const BufferSize = 4 << 10

// lean changes nothing. The race detector learns from package syscall that a
// read follows a write, and would report false races without it.
func lean(conn net.Conn, err error) (net.Conn, error) { return conn, err }

// Preemptible has nothing to make up for.
func Preemptible() {}
