package qiniu

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

const (
	maxFailedPolls = 5 // in a row
	pollTimeout    = time.Minute
)

// A route is where one kind of task is started and polled.
type route struct {
	kind        string
	start, poll string
	every       time.Duration
}

// A task is the reply to a start or a poll, on any route.
type task struct {
	hosted.Problem
	ID            string `json:"id"`
	TaskID        string `json:"task_id"`
	Status        string `json:"status"`
	StatusMessage string `json:"status_message"`
	Data          output `json:"data"`        // images, and Veo
	Result        output `json:"task_result"` // Kling and Sora
}

// An output is a list of images, or an object that holds videos.
type output struct {
	Files    []hosted.File `json:"videos"`
	Filtered int           `json:"raiMediaFilteredCount"`
}

// UnmarshalJSON takes either form.
func (o *output) UnmarshalJSON(data []byte) error {
	if jsontext.Value(data).Kind() == '[' {
		return jsonx.Unmarshal(data, &o.Files)
	}
	type plain output
	return jsonx.Unmarshal(data, (*plain)(o))
}

// generate starts a task, unless the call already has one, and waits for it.
func (a api) generate(ctx context.Context, r route, body map[string]any) ([]hosted.File, error) {
	call := tool.CallFrom(ctx)
	id := call.Remembered
	if id == "" {
		// This is never retried: a request that failed may still have been paid for.
		var started task
		if err := a.Do(ctx, hosted.Request{Path: r.start, Body: body, Media: true}, &started); err != nil {
			return nil, err
		}
		if started.TaskID == "" && len(started.Data.Files) > 0 {
			return started.Data.Files, nil
		}
		id = cmp.Or(started.TaskID, started.ID)
		if id == "" {
			return nil, a.Failure(started.Problem)
		}
		// If the id cannot be stored the call goes on, because only a crash would then lose the task.
		_ = call.Remember(id)
	}
	if id == "." || id == ".." { // no escape keeps these from changing a path
		return nil, a.Unexpected()
	}
	name := r.kind + " task " + a.Quote(id)
	done, err := a.wait(ctx, r, id)
	switch {
	case err != nil:
		return nil, fmt.Errorf("stopped waiting for %s, which may still finish and be charged for: %w", name, err)
	case done.failed():
		done.Message = cmp.Or(done.StatusMessage, done.Message)
		return nil, fmt.Errorf("%s failed: %s", name, a.Quote(cmp.Or(done.Reason(), "no reason was given")))
	case len(done.Data.Files) == 0 && done.Data.Filtered > 0:
		return nil, fmt.Errorf("%s finished, but a content filter withheld the result", name)
	}
	return slices.Concat(done.Data.Files, done.Result.Files), nil
}

func (t task) failed() bool { return strings.EqualFold(t.Status, "failed") }

// ended treats an unknown status as pending, because Qiniu does not list them all.
func (t task) ended() bool {
	return t.failed() || strings.EqualFold(t.Status, "succeed") || strings.EqualFold(t.Status, "completed")
}

// wait polls a task until it has ended.
func (a api) wait(ctx context.Context, r route, id string) (task, error) {
	pause, failures := r.every, 0
	for {
		select {
		case <-ctx.Done():
			return task{}, ctx.Err()
		case <-time.After(pause):
		}
		t, err := a.poll(ctx, r.poll+url.PathEscape(id))
		switch {
		case err != nil:
			failures++
			if failures == maxFailedPolls {
				return task{}, fmt.Errorf("%d polls in a row failed: %w", failures, err)
			}
			pause = r.every << failures
			if refusal, ok := errors.AsType[*hosted.StatusError](err); ok {
				pause = max(pause, refusal.RetryAfter)
			}
		case t.ended():
			return t, nil
		default:
			pause, failures = r.every, 0
			status := strings.ToLower(a.Quote(cmp.Or(t.Status, "pending")))
			tool.CallFrom(ctx).Progress(tool.Progress{Message: "Generating the " + r.kind + ": " + status})
		}
	}
}

func (a api) poll(ctx context.Context, path string) (task, error) {
	ctx, cancel := context.WithTimeout(ctx, pollTimeout)
	defer cancel()
	var t task
	err := a.Do(ctx, hosted.Request{Path: path, Media: true}, &t)
	if err == nil && t.Status == "" && t.Error != nil {
		err = a.Failure(t.Problem)
	}
	return t, err
}
