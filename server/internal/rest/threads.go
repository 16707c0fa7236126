package rest

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/thread"
)

type threadPage struct {
	Threads    []thread.Head `json:"threads"`
	NextCursor string        `json:"nextCursor,omitzero"`
}

func listThreads(r *front.Request, threads *front.Threads) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	params := r.URL.Query()
	query := thread.Query{Limit: limit, Cursor: params.Get("cursor"), Running: params.Get("status") == string(thread.Running)}
	if !query.Running && params.Get("status") != "" {
		return front.Problemf(http.StatusBadRequest, "status can only be %s", thread.Running)
	}
	heads, next, err := threads.List(query)
	return r.Answer(threadPage{heads, next}, err)
}

func getThread(r *front.Request, threads *front.Threads) error {
	return r.Answer(threads.Get(r.PathValue("id")))
}

func deleteThread(r *front.Request, threads *front.Threads) error {
	if err := threads.Delete(r.PathValue("id")); err != nil {
		return err
	}
	r.Writer.WriteHeader(http.StatusNoContent)
	return nil
}

// withRun gives next the run that the path names, or else the thread's latest.
func withRun(next func(*front.Request, *front.Run) error) front.Handler {
	return front.WithThreads(func(r *front.Request, threads *front.Threads) error {
		run, err := threads.Run(r.PathValue("id"), r.PathValue("runId"))
		if err != nil {
			return err
		}
		return next(r, run)
	})
}

func getRun(r *front.Request, run *front.Run) error {
	return r.Answer(run.Progress())
}

// cancel answers with the run's result, whatever ended it.
func cancel(r *front.Request, run *front.Run) error {
	if err := run.Cancel(); err != nil {
		return err
	}
	return getRun(r, run)
}

type eventList struct {
	Events []*agui.Event `json:"events"`
}

func replayRun(r *front.Request, run *front.Run) error {
	events, err := run.Replay()
	return r.Answer(eventList{events}, err)
}

type timeline struct {
	Intervals []freshet.Interval `json:"intervals"`
}

func getTimeline(r *front.Request, threads *front.Threads) error {
	intervals, err := threads.Timeline(r.PathValue("id"), r.URL.Query().Get("run"))
	return r.Answer(timeline{intervals}, err)
}

func getMedia(r *front.Request, threads *front.Threads) error {
	mimeType, data, err := threads.Media(r.PathValue("id"), r.PathValue("mediaId"))
	if err != nil {
		return err
	}
	r.Writer.Header().Set("Cache-Control", "private, max-age=3600")
	r.Writer.Header().Add("Vary", "Authorization")
	// A tool chose the type and the bytes, so they must not run as a page of this site.
	r.WriteFile(mimeType, "sandbox; default-src 'none'; media-src 'self'", data)
	return nil
}

// ThreadURL returns the path and query of something in a thread. The first segment is
// the thread's id, and storeName may be empty.
func ThreadURL(storeName string, segments ...string) string {
	path := []string{"/v1/threads"}
	for _, segment := range segments {
		segment = url.PathEscape(segment)
		if segment == "." || segment == ".." {
			segment = strings.ReplaceAll(segment, ".", "%2E")
		}
		path = append(path, segment)
	}
	address := strings.Join(path, "/")
	if storeName != "" {
		address += "?store=" + url.QueryEscape(storeName)
	}
	return address
}
