package server

import (
	"cmp"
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

	cause error // if the failure is the server's own, and so worth logging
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
	{freshet.ErrTooManyRuns, http.StatusTooManyRequests},
	{freshet.ErrFull, http.StatusServiceUnavailable},
	{freshet.ErrShutdown, http.StatusServiceUnavailable},
}

// problemFor sorts an error. What is not the caller's fault is nearly always a
// store that is away or a shutdown, so it is worth another try.
func (r *request) problemFor(err error) *problem {
	if p, ok := errors.AsType[*problem](err); ok {
		return p
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return problemf(known.status, "%v", err)
		}
	}
	p := problemf(http.StatusServiceUnavailable, "the server cannot answer now; its operator can see why")
	if p.cause = err; r.caller.Admin {
		p.Detail = err.Error()
	}
	return p
}

func (s *server) writeProblem(w http.ResponseWriter, r *request, err error) {
	p := r.problemFor(err)
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", "1")
	}
	if p.cause != nil && r.Context().Err() == nil {
		s.opts.Logger.Error("a request failed", "route", r.Pattern, "thread", cmp.Or(p.ThreadID, r.PathValue("id")), "error", p.cause)
	}
	w.Header().Set("Content-Type", "application/problem+json")
	_ = writeJSON(w, p.Status, p) // strings always encode
}
