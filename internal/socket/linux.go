//go:build linux && !race

package socket

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// BufferSize is the size of read buffer that suits a lean connection, which
// reads ahead by itself.
const BufferSize = 512

// bulk is the size from which a transfer is worth a system call of the usual kind.
const bulk = 32 << 10

var buffers = sync.Pool{New: func() any { return new([bulk]byte) }}

// A conn is a [Hurrier], and differs from a [net.TCPConn] in two more ways.
//
// It does not announce small transfers to the scheduler. They cannot block, and
// in a process that was idle the announcement wakes the runtime's monitor
// thread, at a tenth of what a token costs in all. But see [Preemptible].
//
// And it has a read buffer only while there is something in it.
type conn struct {
	net.Conn // not the TCPConn, whose WriteTo would pass over unread
	raw      syscall.RawConn

	reading sync.Mutex
	buffer  *[bulk]byte
	unread  []byte
	readErr error

	writing  sync.Mutex
	unsent   []byte
	writeErr error
	hurried  bool
	backlog  []byte // what hurried writes could not send
	broken   error  // why a backlog was lost

	tryRead, tryWrite func(fd uintptr) bool // bound once, as that allocates
}

// Preemptible comes before work that may compute for long. The monitor thread is
// also what preempts goroutines, and lean connections leave it asleep until the
// next timer that it knew of. Any announced call wakes it.
func Preemptible() { _, _, _ = unix.Syscall(unix.SYS_GETPID, 0, 0, 0) }

func lean(c net.Conn, err error) (net.Conn, error) {
	tcp, ok := c.(*net.TCPConn)
	if !ok {
		return c, err
	}
	l := &conn{Conn: tcp}
	l.tryRead, l.tryWrite = l.receive, l.send
	l.raw, err = tcp.SyscallConn()
	return l, err
}

func (c *conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	if c.buffer == nil {
		if len(p) == 0 || len(p) >= bulk {
			return c.Conn.Read(p)
		}
		c.readErr = nil
		if err := c.raw.Read(c.tryRead); c.buffer == nil {
			return 0, c.failure("read", errors.Unwrap(err), c.readErr)
		}
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		buffers.Put(c.buffer)
		c.buffer, c.unread = nil, nil
	}
	return n, nil
}

// receive reports false if there is nothing to read yet.
func (c *conn) receive(fd uintptr) bool {
	buffer := buffers.Get().(*[bulk]byte)
	n, errno := transfer(unix.SYS_RECVFROM, fd, buffer[:], 0)
	if n > 0 {
		c.buffer, c.unread = buffer, buffer[:n]
		return true
	}
	buffers.Put(buffer)
	if errno != 0 && errno != unix.EAGAIN {
		c.readErr = os.NewSyscallError("read", errno)
	}
	return errno != unix.EAGAIN
}

func (c *conn) Write(p []byte) (int, error) {
	c.writing.Lock()
	defer c.writing.Unlock()
	switch {
	case c.broken != nil:
		return 0, c.broken
	case c.backlog != nil:
		c.backlog = append(c.backlog, p...)
		return len(p), nil
	case len(p) == 0 || len(p) >= bulk && !c.hurried:
		return c.Conn.Write(p)
	}
	c.unsent, c.writeErr = p, nil
	err := c.raw.Write(c.tryWrite)
	n := len(p) - len(c.unsent)
	if c.unsent = nil; n < len(p) {
		return n, c.failure("write", errors.Unwrap(err), c.writeErr)
	}
	return n, nil
}

// send reports false if there is more to send once there is room.
func (c *conn) send(fd uintptr) bool {
	for len(c.unsent) > 0 {
		n, errno := transfer(unix.SYS_SENDTO, fd, c.unsent, unix.MSG_NOSIGNAL)
		switch {
		case errno == 0:
			c.unsent = c.unsent[n:]
		case errno != unix.EAGAIN:
			c.writeErr = os.NewSyscallError("write", errno)
			return true
		case c.hurried:
			c.backlog, c.unsent = bytes.Clone(c.unsent), nil
		default:
			return false
		}
	}
	return true
}

func (c *conn) Hurry() bool {
	if !c.writing.TryLock() {
		return false
	}
	defer c.writing.Unlock()
	c.hurried = true
	return true
}

func (c *conn) Relax() {
	c.writing.Lock()
	if c.hurried = false; c.backlog == nil {
		c.writing.Unlock()
		return
	}
	go func() {
		defer c.writing.Unlock() // so that later writes wait behind the backlog
		_, c.broken = c.Conn.Write(c.backlog)
		c.backlog = nil
	}()
}

func transfer(call, fd uintptr, p []byte, flags uintptr) (n int, errno syscall.Errno) {
	for {
		result, _, errno := unix.RawSyscall6(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p)), flags, 0, 0)
		if errno != unix.EINTR {
			return int(result), errno
		}
	}
}

// failure returns the error that a TCPConn gives when waiting or the call fails.
func (c *conn) failure(op string, waiting, call error) error {
	if waiting == nil && call == nil {
		return io.EOF
	}
	return &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: cmp.Or(waiting, call)}
}

// ReadFrom spares each large request body a buffer of its own.
func (c *conn) ReadFrom(r io.Reader) (int64, error) {
	buffer := buffers.Get().(*[bulk]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{c}, r, buffer[:])
}

// CloseWrite lets net/http's answer reach a client that is still sending.
func (c *conn) CloseWrite() error { return c.Conn.(*net.TCPConn).CloseWrite() }
