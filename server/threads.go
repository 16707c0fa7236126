package server

import (
	"bytes"
	"errors"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/thread"
)

func (s *server) withThreads(next func(http.ResponseWriter, *http.Request, *freshet.Threads) error) route {
	return func(w http.ResponseWriter, r *http.Request) error {
		name := r.URL.Query().Get("store")
		store, ok := s.opts.Stores[name]
		if !ok && name != "" {
			return problemf(http.StatusNotFound, "there is no store named %q", name)
		}
		return next(w, r, s.rt.Threads(store))
	}
}

func (s *server) listThreads(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	var page struct {
		Threads    []thread.Head `json:"threads"`
		NextCursor string        `json:"nextCursor,omitzero"`
	}
	if page.Threads, page.NextCursor, err = threads.List(r.Context(), thread.Query{Limit: limit, Cursor: r.URL.Query().Get("cursor")}); err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, page)
}

func (s *server) getThread(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
	whole, err := threads.Get(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, whole)
}

func (s *server) deleteThread(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
	if err := threads.Delete(r.Context(), r.PathValue("id")); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *server) getRun(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
	run, err := threads.Run(r.Context(), r.PathValue("id"), r.PathValue("runId"))
	if err != nil {
		return err
	}
	return writeProgress(w, r, run)
}

// cancel answers with the latest run's result, whatever ended it.
func (s *server) cancel(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
	run, err := threads.Run(r.Context(), r.PathValue("id"), "")
	if err != nil {
		return err
	}
	if err := run.Cancel(r.Context()); err != nil {
		return err
	}
	return writeProgress(w, r, run)
}

func writeProgress(w http.ResponseWriter, r *http.Request, run *freshet.Run) error {
	result, err := run.Progress(r.Context())
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, result)
}

// rejoin takes a RunAgentInput by POST so that a stock client can call it. It
// reads only what that says about the client.
func (s *server) rejoin(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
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

func (s *server) getMedia(w http.ResponseWriter, r *http.Request, threads *freshet.Threads) error {
	media, err := threads.Media(r.Context(), r.PathValue("id"), r.PathValue("mediaId"))
	if err != nil {
		return err
	}
	// A tool chose the type and the bytes, so they must not run as this site.
	w.Header().Set("Content-Type", media.MIMEType)
	w.Header().Set("Content-Security-Policy", "sandbox; default-src 'none'; media-src 'self'")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "private, max-age=3600")
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(media.Data))
	return nil
}

// MediaURL returns a [freshet.Options.MediaURL] for a server that callers reach
// at baseURL. stores are those of its [Options].
func MediaURL(baseURL string, stores map[string]thread.Store) func(freshet.Media) (string, error) {
	return func(media freshet.Media) (string, error) {
		return strings.TrimSuffix(baseURL, "/") + media.Path() + storeQuery(stores, media.Store), nil
	}
}

// storeQuery is what a thread route needs to look in a store.
func storeQuery(stores map[string]thread.Store, store thread.Store) string {
	for name, named := range stores {
		if named == store {
			return "?store=" + url.QueryEscape(name)
		}
	}
	return ""
}
