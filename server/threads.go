package server

import (
	"bytes"
	"errors"
	"net/http"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
)

type threadPage struct {
	Threads    []thread.Head `json:"threads"`
	NextCursor string        `json:"nextCursor,omitzero"`
}

func (s *server) listThreads(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	params := r.URL.Query()
	query := thread.Query{Limit: limit, Cursor: params.Get("cursor"), Running: params.Get("status") == string(thread.Running)}
	if !query.Running && params.Get("status") != "" {
		return problemf(http.StatusBadRequest, "status can only be %s", thread.Running)
	}
	var page threadPage
	if page.Threads, page.NextCursor, err = threads.List(r.Context(), query); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, page)
}

func (s *server) getThread(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	whole, err := threads.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, r.view(whole.Hidden).thread(whole))
}

func (s *server) deleteThread(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	if err := threads.Delete(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *server) getRun(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	run, err := threads.Run(r.Context(), r.PathValue("id"), r.PathValue("runId"))
	if err != nil {
		return err
	}
	return writeProgress(w, r, run)
}

// cancel answers with the latest run's result, whatever ended it.
func (s *server) cancel(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	run, err := threads.Run(r.Context(), r.PathValue("id"), "")
	if err != nil {
		return err
	}
	if err := run.Cancel(r.Context()); err != nil {
		return err
	}
	return writeProgress(w, r, run)
}

func writeProgress(w http.ResponseWriter, r *request, run *freshet.Run) error {
	result, err := run.Progress(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, r.view(run.Hidden).result(result))
}

// rejoin takes a RunAgentInput by POST so that a stock client can call it. It
// reads only what that says about the client.
func (s *server) rejoin(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	var in agui.Input
	if r.Method == http.MethodPost {
		if err := s.readJSON(w, r, &in); err != nil && !errors.Is(err, errNoBody) {
			return err
		}
	}
	run, err := threads.Run(r.Context(), r.PathValue("id"), "")
	if err != nil {
		return err
	}
	s.stream(w, r, run, client{runID: in.RunID, legacy: in.Messages != nil && in.ProtocolVersion == ""})
	return nil
}

func (s *server) getMedia(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	media, err := threads.Media(r.Context(), r.PathValue("id"), r.PathValue("mediaId"))
	if err != nil {
		return err
	}
	// A tool chose the type and the bytes, so they must not run as this site.
	w.Header().Set("Content-Type", media.MIMEType)
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; media-src 'self'")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, max-age=3600")
	w.Header().Add("Vary", "Authorization")
	limitWriting(w, len(media.Data))
	http.ServeContent(w, r.Request, "", time.Time{}, bytes.NewReader(media.Data))
	return nil
}
