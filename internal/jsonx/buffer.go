package jsonx

import (
	"bytes"
	"sync"
)

// Buffers above this size are for attachments. They have a pool of their own, where
// small uses cannot keep them alive.
const hugeSize = 4 << 20

var (
	buffers     = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	hugeBuffers sync.Pool
)

// NewBuffer returns an empty buffer. A conversation passes through several on
// its way, and reusing them spares the collector most of a run's garbage.
func NewBuffer() *bytes.Buffer { return buffers.Get().(*bytes.Buffer) }

// Grow makes room for n more bytes in a buffer that will be recycled.
func Grow(buf *bytes.Buffer, n int) {
	size := buf.Len() + n
	if size <= hugeSize || n <= buf.Available() {
		buf.Grow(n)
		return
	}
	huge, _ := hugeBuffers.Get().(*bytes.Buffer)
	if huge == nil || huge.Cap() < size {
		// Buffer.Grow would clear it in one step, which a collection has to wait for.
		huge = bytes.NewBuffer(make([]byte, 0, size))
	}
	huge.Write(buf.Bytes())
	*buf, *huge = *huge, *buf
	Recycle(huge)
}

// Recycle takes back a buffer that nothing refers to any more.
func Recycle(buf *bytes.Buffer) {
	buf.Reset()
	if buf.Cap() <= hugeSize {
		buffers.Put(buf)
	} else {
		hugeBuffers.Put(buf)
	}
}
