package front

import (
	"bytes"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// EventStreamType is the media type of Server-Sent Events.
const EventStreamType = "text/event-stream"

const (
	// keepAlive is below the idle timeout of common proxies.
	keepAlive = 15 * time.Second
	// writeTimeout is how long a client may read nothing before it is dropped.
	writeTimeout = time.Minute
	// flushBytes bounds what is held back while more events are ready.
	flushBytes = 32 << 10
)

// An EventStream writes Server-Sent Events. It gathers events until it is flushed, so
// that all which are ready go out in one write. Only Send is safe for concurrent use.
type EventStream struct {
	buf *bytes.Buffer // nil while there is nothing to write

	mu      sync.Mutex // guards the rest, which the keep-alive timer and Send also use
	err     error      // of the first write that failed
	w       http.ResponseWriter
	control *http.ResponseController
	ticker  *time.Timer
	quiet   bool // nothing was written since the last tick
	closed  bool
}

// An Event appends itself as JSON on one line.
type Event interface {
	AppendJSON([]byte) ([]byte, error)
}

// OpenStream begins an answer of events. The caller must close it.
func (r *Request) OpenStream() *EventStream {
	header := r.Writer.Header()
	header.Set("Content-Type", EventStreamType)
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")
	s := &EventStream{w: r.Writer, control: http.NewResponseController(r.Writer)}
	s.tick()
	return s
}

func appendFrame(dst []byte, event Event) ([]byte, error) {
	dst, err := event.AppendJSON(append(dst, "data: "...))
	return append(dst, "\n\n"...), err
}

// Add adds an event to the next write. It fails only if the event cannot be encoded.
func (s *EventStream) Add(event Event) error {
	if s.buf == nil {
		s.buf = jsonx.NewBuffer()
	}
	frame, err := appendFrame(s.buf.AvailableBuffer(), event)
	if err != nil {
		return err
	}
	s.buf.Write(frame)
	if s.buf.Len() >= flushBytes {
		_ = s.Flush() // the next Flush returns the error again
	}
	return nil
}

// Send writes an event at once, ahead of any that have not been flushed. It fails only
// if the event cannot be encoded.
func (s *EventStream) Send(event Event) error {
	frame, err := appendFrame(nil, event)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.write(frame)
	}
	return err
}

// Flush writes the events that have been added. It fails if any write has failed.
func (s *EventStream) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buf != nil {
		s.write(s.buf.Bytes())
		jsonx.Recycle(s.buf)
		s.buf = nil
	}
	return s.err
}

// write sends data to the client, unless the stream is over. s.mu must be held.
func (s *EventStream) write(data []byte) {
	if s.closed || s.err != nil {
		return
	}
	s.quiet = false
	_, s.err = s.w.Write(data)
	if s.err != nil {
		return
	}
	// Behind middleware that cannot flush, the stream is late but whole.
	if err := s.control.Flush(); !errors.Is(err, http.ErrNotSupported) {
		s.err = err
	}
}

// tick keeps a quiet stream open. It also extends the write deadline, so that no token
// has to. A write that hangs holds the lock, which keeps tick from extending it further.
func (s *EventStream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	_ = s.control.SetWriteDeadline(time.Now().Add(writeTimeout)) // not every ResponseWriter has one
	if s.quiet {
		s.write([]byte(": keep-alive\n\n"))
	}
	s.quiet, s.ticker = true, time.AfterFunc(keepAlive, s.tick)
}

// Close ends the stream. The last events go out with the end of the response.
func (s *EventStream) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.ticker.Stop()
	if s.buf != nil {
		_, _ = s.buf.WriteTo(s.w)
		jsonx.Recycle(s.buf)
	}
}
