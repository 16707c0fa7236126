package front

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
)

// A Problem is an RFC 9457 problem document.
type Problem struct {
	Type   string `json:"type"`
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
	// These name a run that goes on although the request failed.
	ThreadID string `json:"threadId,omitzero"`
	RunID    string `json:"runId,omitzero"`

	cause error // set if the failure is the server's own, which is logged
}

func (p *Problem) Error() string { return p.Detail }

// Problemf returns a problem with that status. Any caller may read its text.
func Problemf(status int, format string, args ...any) *Problem {
	return &Problem{Type: "about:blank", Title: http.StatusText(status), Status: status, Detail: fmt.Sprintf(format, args...)}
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

// problemFor turns an error into what the caller is told. An error that is not the
// caller's fault is nearly always an unreachable store, so it gets a status that
// invites another try.
func (r *Request) problemFor(err error) *Problem {
	if p, ok := errors.AsType[*Problem](err); ok {
		return p
	}
	for _, known := range statuses {
		if errors.Is(err, known.err) {
			return Problemf(known.status, "%v", err)
		}
	}
	p := Problemf(http.StatusServiceUnavailable, "the server cannot answer now; its operator can see why")
	p.cause = err
	if r.caller.Admin {
		p.Detail = err.Error()
	}
	return p
}

func (r *Request) writeProblem(err error) {
	p := r.problemFor(err)
	switch p.Status {
	case http.StatusUnauthorized:
		r.Writer.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		r.Writer.Header().Set("Retry-After", "1")
	}
	if p.cause != nil && r.Context().Err() == nil {
		r.Logger().Error("a request failed", "route", r.Pattern, "thread", cmp.Or(p.ThreadID, r.PathValue("id")), "error", p.cause)
	}
	r.Writer.Header().Set("Content-Type", "application/problem+json")
	_ = r.WriteJSON(p.Status, p) // strings always encode
}
