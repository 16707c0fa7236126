package server

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
)

const eventStreamType = "text/event-stream"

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
	// wantsResult asks for the run's result just before the final event.
	wantsResult bool
	// settle, if set, is called before that result is read.
	settle func()
}

// An eventStream writes Server-Sent Events. It writes once for all the events
// that are ready, and so never later than it could.
type eventStream struct {
	buf *bytes.Buffer // nil while there is nothing to write
	err error

	mu      sync.Mutex // orders writes with the keep-alive timer's
	w       http.ResponseWriter
	control *http.ResponseController
	ticker  *time.Timer
	quiet   bool // nothing was written since the last tick
	closed  bool
}

// stream answers with a run's events, as the caller may see them.
func (s *server) stream(w http.ResponseWriter, r *request, run *freshet.Run, client client) {
	header := w.Header()
	header.Set("Content-Type", eventStreamType)
	header.Set("Cache-Control", "no-cache, no-transform")
	header.Set("X-Accel-Buffering", "no")

	view := r.view(run.Hidden)
	out := &eventStream{w: w, control: http.NewResponseController(w)}
	out.tick()
	defer out.close()
	for event, failure := range run.Batched(r.Context(), out.flush) {
		var err error
		switch event.Type {
		case "":
			continue // the client has gone
		case agui.RunStarted:
			event.RunID = cmp.Or(client.runID, event.RunID)
		case agui.RunFinished:
			event.RunID = cmp.Or(client.runID, event.RunID)
			fallthrough
		case agui.RunError:
			if _, failed := errors.AsType[*freshet.RunError](failure); client.wantsResult && (failed || failure == nil) {
				err = out.addResult(r.Context(), run, view, client.settle)
			}
			if s.mounted && view != nil && event.Type == agui.RunError { // no route there shows an admin why
				s.opts.Logger.Warn("a run failed", "thread", run.ThreadID, "run", run.ID, "error", event.Message)
			}
		}
		if err == nil && view.event(event) && (!client.legacy || event.Downgrade()) {
			err = out.add(event)
		}
		if err != nil {
			s.opts.Logger.Error("an event could not be encoded", "thread", run.ThreadID, "run", run.ID, "error", err)
			return
		}
		if event.Type == agui.RunStarted {
			out.forward(r)
		}
	}
}

func (s *eventStream) add(event *agui.Event) error {
	if s.buf == nil {
		s.buf = jsonx.NewBuffer()
	}
	data, err := event.AppendJSON(append(s.buf.AvailableBuffer(), "data: "...))
	if err != nil {
		return err
	}
	if s.buf.Write(append(data, "\n\n"...)); s.buf.Len() >= flushBytes {
		_ = s.flush() // Batched hears of a failure at its next flush
	}
	return nil
}

// addResult adds the result of a run that has ended.
func (s *eventStream) addResult(ctx context.Context, run *freshet.Run, view *view, settle func()) error {
	if settle != nil {
		_ = s.flush() // no token waits for a webhook
		settle()
	}
	result, _ := run.Wait(ctx)
	if result == nil {
		return nil // the client or the store has gone, and the final event still tells the ending
	}
	value, err := jsonx.Marshal(view.result(result))
	if err != nil {
		return err
	}
	return s.add(&agui.Event{Type: agui.Custom, Timestamp: result.Timestamp.UnixMilli(), Name: agui.Result, Value: value})
}

func (s *eventStream) flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.buf == nil {
		return s.err
	}
	if s.err == nil {
		s.err, s.quiet = s.write(s.buf.Bytes()), false
	}
	jsonx.Recycle(s.buf)
	s.buf = nil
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
	if s.buf != nil {
		_, _ = s.buf.WriteTo(s.w)
		jsonx.Recycle(s.buf)
	}
}
