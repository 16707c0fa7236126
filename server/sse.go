package server

import (
	"cmp"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
)

const (
	// keepAlive is below the idle timeout of common proxies.
	keepAlive = 15 * time.Second
	// writePatience is how long a client may read nothing before it is dropped.
	writePatience = time.Minute
	// flushBytes bounds what is held back while more events are ready.
	flushBytes = 32 << 10
)

// A client is what a stream must know of who reads it.
type client struct {
	runID  string // what it calls the run, if it has its own name for it
	legacy bool   // it predates AG-UI 1.0
}

// An eventStream writes Server-Sent Events. It writes once for all the events
// that are ready, and so never later than it could.
type eventStream struct {
	buf []byte
	err error

	mu      sync.Mutex // orders writes with the keep-alive timer's
	w       http.ResponseWriter
	control *http.ResponseController
	ticker  *time.Timer
	quiet   bool // nothing was written since the last tick
	closed  bool
}

func (s *server) stream(w http.ResponseWriter, r *http.Request, run *freshet.Run, client client) {
	header := w.Header()
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")

	out := &eventStream{w: w, control: http.NewResponseController(w)}
	out.tick()
	defer out.close()
	for event := range run.Batched(r.Context(), out.flush) {
		switch event.Type {
		case "":
			continue // the client has gone
		case agui.RunStarted, agui.RunFinished:
			event.RunID = cmp.Or(client.runID, event.RunID)
		}
		if client.legacy && !event.Downgrade() {
			continue
		}
		buf, err := event.AppendJSON(append(out.buf, "data: "...))
		if err != nil {
			s.opts.Logger.Error("an event could not be encoded", "thread", run.ThreadID, "run", run.ID, "error", err)
			return
		}
		if out.buf = append(buf, "\n\n"...); len(out.buf) >= flushBytes {
			_ = out.flush() // Batched hears of a failure at its next flush
		}
	}
}

func (s *eventStream) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil && len(s.buf) > 0 {
		s.err, s.quiet = s.write(s.buf), false
	}
	if s.buf = s.buf[:0]; cap(s.buf) > 2*flushBytes {
		s.buf = nil // a snapshot's worth
	}
	return s.err
}

func (s *eventStream) write(data []byte) error {
	if _, err := s.w.Write(data); err != nil {
		return err
	}
	// Behind middleware that cannot flush, the stream is late but whole.
	if err := s.control.Flush(); !errors.Is(err, http.ErrNotSupported) {
		return err
	}
	return nil
}

// tick keeps a quiet stream open. It also moves the write deadline on, which
// spares every token that work: a write that hangs holds the lock, and so runs
// into the deadline.
func (s *eventStream) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return
	}
	_ = s.control.SetWriteDeadline(time.Now().Add(writePatience)) // not every ResponseWriter has one
	if s.quiet && s.err == nil {
		s.err = s.write([]byte(": keep-alive\n\n"))
	}
	s.quiet, s.ticker = true, time.AfterFunc(keepAlive, s.tick)
}

// close leaves the last events to go out with the end of the response.
func (s *eventStream) close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	s.ticker.Stop()
	_, _ = s.w.Write(s.buf)
}
