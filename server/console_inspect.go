package server

import (
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
)

type timeline struct {
	Intervals []freshet.Interval `json:"intervals"`
}

func getTimeline(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	intervals, err := threads.Timeline(r.Context(), r.PathValue("id"), r.URL.Query().Get("run"))
	if err != nil {
		return err
	}
	if !r.caller.Admin {
		for i := range intervals {
			intervals[i].Summary = "" // it may retell what a hidden tool returned
		}
	}
	return writeJSON(w, http.StatusOK, timeline{intervals})
}

type eventList struct {
	Events []*agui.Event `json:"events"`
}

func replayRun(w http.ResponseWriter, r *request, threads *freshet.Threads) error {
	run, err := threads.Run(r.Context(), r.PathValue("id"), r.PathValue("runId"))
	if err != nil {
		return err
	}
	events, err := run.Replay(r.Context())
	if err != nil {
		return err
	}
	var list eventList
	view := r.view(run.Hidden)
	for _, event := range events {
		if view.event(&event) {
			list.Events = append(list.Events, &event)
		}
	}
	return writeJSON(w, http.StatusOK, list)
}
