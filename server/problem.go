package server

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
)

// A problem is an RFC 9457 problem document.
type problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// These name a run that goes on although the request failed.
	ThreadID string `json:"threadId,omitzero"`
	RunID    string `json:"runId,omitzero"`
}

func (p *problem) Error() string { return p.Detail }

func problemf(status int, format string, args ...any) *problem {
	return &problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
}

var statuses = []struct {
	err    error
	status int
}{
	{freshet.ErrInvalidInput, http.StatusBadRequest},
	{thread.ErrBadCursor, http.StatusBadRequest},
	{freshet.ErrNotFound, http.StatusNotFound},
	{freshet.ErrBusy, http.StatusConflict},
	{freshet.ErrInterrupted, http.StatusConflict},
	{freshet.ErrKeyReused, http.StatusUnprocessableEntity},
}

// problemFor sorts an error. What is not the caller's fault is nearly always a
// store that is away or a shutdown, so it is worth another try.
func problemFor(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return problemf(known.status, "%v", err)
		}
	}
	return problemf(http.StatusServiceUnavailable, "%v", err)
}

func (s *server) writeProblem(w http.ResponseWriter, r *http.Request, err error) {
	p := problemFor(err)
	if p.Status == http.StatusServiceUnavailable {
		w.Header().Set("Retry-After", "1")
		if r.Context().Err() == nil && !errors.Is(err, freshet.ErrShutdown) {
			s.opts.Logger.Error("a request failed", "route", r.Pattern, "error", err)
		}
	}
	w.Header().Set("Content-Type", "application/problem+json")
	_ = writeJSON(w, p.Status, p) // strings always encode
}
