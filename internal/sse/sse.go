// Package sse reads server-sent events as model providers really send them.
//
// It departs from the standard in two ways. A last event needs no blank line
// after it. And lines that are not SSE at all are kept, because providers put
// errors there.
package sse

import (
	"bytes"
	"errors"
	"io"
	"slices"
	"sync"
)

// A slow stream reads into its own small buffer, so that thousands of them use little
// memory. A fast one borrows a large buffer from a pool until it slows down again.
const (
	smallSize = 1 << 10
	largeSize = 32 << 10
)

var largeBuffers = sync.Pool{New: func() any { return new([largeSize]byte) }}

// ErrTooLong says that a line or an event is over the reader's limit.
var ErrTooLong = errors.New("sse: event too long")

// An Event is valid until the next call of [Reader.Next].
type Event struct {
	Name []byte
	Data []byte // its lines, joined by line feeds
}

// A Reader reads events from a stream, on its caller's goroutine.
type Reader struct {
	source io.Reader
	limit  int
	err    error // the source's error, which is returned once buf has been read

	buf        []byte // buf[start:] is unread
	start      int
	searched   int // this many unread bytes hold no line end
	small      []byte
	large      *[largeSize]byte
	lastRead   int  // how many bytes the latest read gave
	afterCR    bool // the latest line ended in CR, so an LF that follows belongs to it
	afterFirst bool // the first line, which may have a byte order mark, has been read

	event     Event
	stray     []byte
	dataInBuf bool // event.Data points into buf, which saves copying most events
}

// NewReader returns a Reader of events of up to limit bytes.
func NewReader(source io.Reader, limit int) *Reader {
	return &Reader{source: source, limit: limit, small: make([]byte, smallSize)}
}

// Stray returns the lines so far that were neither fields nor comments.
func (r *Reader) Stray() []byte { return r.stray }

// Next returns the next event that has data, or [io.EOF] after the last.
func (r *Reader) Next() (Event, error) {
	r.event, r.dataInBuf = Event{Name: r.event.Name[:0]}, false
	for {
		line, err := r.line()
		if len(line) > 0 {
			r.field(line)
			if len(r.event.Data) > r.limit || len(r.stray) > r.limit {
				return Event{}, ErrTooLong
			}
			continue
		}
		if len(r.event.Data) > 0 && (err == nil || errors.Is(err, io.EOF)) {
			return r.event, nil
		}
		if err != nil {
			return Event{}, err
		}
		r.event.Name = r.event.Name[:0]
	}
}

func (r *Reader) field(line []byte) {
	name, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(name) {
	case "data":
		r.dataInBuf = len(r.event.Data) == 0
		if r.dataInBuf {
			r.event.Data = slices.Clip(value)
		} else {
			r.event.Data = append(append(r.event.Data, '\n'), value...)
		}
	case "event":
		r.event.Name = append(r.event.Name[:0], value...)
	case "", "id", "retry":
	default:
		r.stray = append(append(r.stray, line...), '\n')
	}
}

// line returns a line that ends in LF, CRLF, CR or the end of the stream.
func (r *Reader) line() ([]byte, error) {
	for {
		if r.afterCR && r.start < len(r.buf) {
			r.afterCR = false
			if r.buf[r.start] == '\n' {
				r.start++
			}
		}
		unread := r.buf[r.start:]
		end := r.searched + lineEnd(unread[r.searched:])
		switch {
		case end > r.limit:
			return nil, ErrTooLong
		case end < len(unread):
			r.afterCR = unread[end] == '\r'
			r.start++
		case r.err == nil:
			r.searched = end
			r.fill()
			continue
		case end == 0 || !errors.Is(r.err, io.EOF):
			return nil, r.err
		}
		r.start += end
		r.searched = 0
		if !r.afterFirst {
			r.afterFirst = true
			return bytes.TrimPrefix(unread[:end], []byte("\uFEFF")), nil
		}
		return unread[:end], nil
	}
}

// lineEnd returns the index of the first CR or LF, or else len(b).
func lineEnd(b []byte) int {
	if i := bytes.IndexByte(b, '\n'); i >= 0 {
		b = b[:i]
	}
	if i := bytes.IndexByte(b, '\r'); i >= 0 {
		return i
	}
	return len(b)
}

// fill moves the unread bytes to the front of a buffer that suits the pace of
// the stream, and reads once.
func (r *Reader) fill() {
	if r.dataInBuf {
		r.event.Data, r.dataInBuf = bytes.Clone(r.event.Data), false
	}
	unread := r.buf[r.start:]
	switch {
	case len(unread) > largeSize/2:
		if r.start > 0 || len(r.buf) == cap(r.buf) {
			r.buf = append(make([]byte, 0, 2*len(unread)), unread...)
		}
	case len(unread)+r.lastRead < smallSize:
		r.buf = r.small[:copy(r.small, unread)]
		r.Release()
	default:
		if r.large == nil {
			r.large = largeBuffers.Get().(*[largeSize]byte)
		}
		r.buf = r.large[:copy(r.large[:], unread)]
	}
	r.start = 0
	held := len(r.buf)
	r.lastRead, r.err = r.source.Read(r.buf[held:min(cap(r.buf), held+largeSize)])
	r.buf = r.buf[:held+r.lastRead]
}

// Release returns the large buffer to its pool. Call it when the Reader is no longer needed.
func (r *Reader) Release() {
	if r.large != nil {
		largeBuffers.Put(r.large)
		r.large = nil
	}
}
