package freshet

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"mime"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// maxMediaBytes bounds one piece of generated media.
const maxMediaBytes = 32 << 20

// execute runs a job and returns its outcome, on time even if the tool ignores its context.
func (inv *invocation) execute(j job) outcome {
	if j.subagent != nil {
		return inv.delegate(j)
	}
	began, host := time.Now(), &host{inv: inv, job: j}
	text, err := inv.run.rt.handleTool(inv.ctx, &ToolRequest{inv.RunInfo, j.tool, tool.Call{
		ID: j.ID, Arguments: j.arguments, IdempotencyKey: journal.Digest(inv.ThreadID, j.MessageID, j.ID),
		ThreadID: inv.ThreadID, RunID: inv.RunID, User: maps.Clone(inv.User), Header: inv.run.header,
		Remembered: j.Started.Note, Host: host,
	}})
	attached := host.close()
	if errors.Is(err, ErrShutdown) {
		return outcome{} // as after a crash, the run's next owner decides
	}
	result := j.Answer(text, err)
	result.Message.Parts, result.Duration = append(result.Message.Parts, attached...), time.Since(began).Milliseconds()
	return outcome{result: result}
}

// withinLimits is the middleware that holds a tool to its timeout and to the size of its
// result, and turns a panic into an error. It returns [ErrShutdown] only for a call that a
// shutdown has cut off.
func (rt *Runtime) withinLimits(next ToolHandler) ToolHandler {
	return func(run context.Context, req *ToolRequest) (string, error) {
		limit, maxBytes := cmp.Or(req.Tool.Timeout, tool.DefaultTimeout), cmp.Or(req.Tool.MaxResultBytes, tool.DefaultMaxResultBytes)
		ctx, cancel := context.WithTimeout(run, limit)
		defer cancel()
		text, err := rt.awaitTool(ctx, req, next)
		switch cause := context.Cause(run); {
		case err == nil:
			return textcut.End(text, maxBytes), nil
		case ctx.Err() == nil:
		case errors.Is(cause, ErrShutdown):
			return "", cause
		case cause != nil:
			err = fmt.Errorf("this call was cut off: %s. %s", endFor(cause).Error, journal.OutcomeUnknown)
		default:
			err = fmt.Errorf("the tool timed out after %v. %s", limit, journal.OutcomeUnknown)
		}
		return "", errors.New(textcut.End(err.Error(), max(maxBytes, 1<<10)))
	}
}

// awaitTool calls next on a goroutine of its own, and stops waiting for it when ctx ends.
func (rt *Runtime) awaitTool(ctx context.Context, req *ToolRequest, next ToolHandler) (string, error) {
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	done := make(chan struct{})
	text, err := "", errors.New("the tool exited without a result")
	go func() {
		defer close(done)
		defer func() {
			if p := recover(); p != nil {
				rt.logPanic(req.RunInfo, "tool "+req.Tool.Name+" panicked", p)
				err = fmt.Errorf("the tool panicked: %v", p)
			}
		}()
		text, err = next(ctx, req)
	}()
	select {
	case <-done:
		return text, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

// A host is the [tool.Host] of one call.
type host struct {
	inv *invocation
	job job

	// mu makes sure that nothing of a call is staged or sent after its result. It is taken
	// before the run's own lock, and is never held across a call to the store.
	mu       sync.Mutex
	closed   bool
	attached []llm.Part
}

var errCallOver = errors.New("the call already has its result")

// close ends the call, and returns the media that it has attached.
func (h *host) close() []llm.Part {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	return h.attached
}

func (h *host) whileOpen(do func() error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.closed {
		return errCallOver
	}
	return do()
}

func (h *host) stage(record journal.Record) error {
	return h.whileOpen(func() error {
		h.inv.scope.Add(record)
		return nil
	})
}

func (h *host) Remember(note string) error {
	if err := h.stage(journal.Record{Call: &journal.Call{ID: h.job.ID, Definition: h.job.Started.Definition, Note: note}}); err != nil {
		return err
	}
	return h.inv.run.Commit()
}

func (h *host) Spent(origin llm.Origin, usage *llm.Usage) {
	_ = h.stage(journal.Record{Spend: &journal.Spend{Origin: origin, Usage: usage}}) // the run may have ended, and with it the count
}

func (h *host) Progress(progress tool.Progress) {
	content, err := jsonx.Marshal(struct {
		ToolCallID string `json:"toolCallId"`
		ToolName   string `json:"toolName"`
		tool.Progress
	}{h.job.ID, h.job.Name, progress})
	if err != nil {
		return // a NaN is no progress
	}
	_ = h.whileOpen(func() error { // progress that comes too late is dropped
		h.inv.scope.Publish(live.Stamped(&agui.Event{Type: agui.ActivitySnapshot, MessageID: h.job.ID + "-progress", ActivityType: agui.ProgressActivity, Content: &agui.Content{Object: content}}))
		return nil
	})
}

func (h *host) State() map[string]any {
	var encoded jsontext.Value
	h.inv.run.Update(func(log *journal.Log) { encoded, _ = log.State() }) // a run whose state is damaged does not start
	state := map[string]any{}
	_ = jsonx.Unmarshal(encoded, &state) // it is always an object
	return state
}

func (h *host) UpdateState(change func(map[string]any) error) error {
	if err := h.stageState(change); err != nil {
		return err
	}
	return h.inv.run.Commit()
}

func (h *host) stageState(change func(map[string]any) error) error {
	h.inv.run.stateUpdates.Lock()
	defer h.inv.run.stateUpdates.Unlock()
	state := h.State()
	before, err := journal.EncodeState(state)
	if err != nil {
		return err
	}
	if err := change(state); err != nil {
		return err
	}
	after, err := journal.EncodeState(state)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return h.stage(journal.Record{State: journal.StateChange(before, after)})
}

func (h *host) SaveMedia(mimeType string, data []byte) (string, error) {
	if len(data) > maxMediaBytes {
		return "", fmt.Errorf("the media has %d bytes, and at most %d can be kept", len(data), maxMediaBytes)
	}
	mimeType, _, err := mime.ParseMediaType(mimeType)
	if err != nil {
		mimeType = "application/octet-stream"
	}
	if err := h.whileOpen(func() error { return nil }); err != nil {
		return "", err
	}
	r := h.inv.run
	media := Media{Store: r.store, ThreadID: h.inv.ThreadID, ID: rand.Text(), MIMEType: mimeType, Data: data}
	if err := r.store.PutNote(h.inv.ctx, thread.Note{Key: journal.MediaKey(media.ThreadID, media.ID), Value: append([]byte(mimeType+"\n"), data...), Expendable: true}); err != nil {
		return "", err
	}
	return r.rt.opts.MediaURL(media)
}

func (h *host) AttachMedia(name, mimeType string, data []byte) error {
	return h.whileOpen(func() error {
		total := len(data)
		for _, part := range h.attached {
			total += len(part.Media.Data)
		}
		switch {
		case len(data) == 0:
			return errors.New("the media is empty")
		case len(h.attached) == tool.MaxAttachments:
			return fmt.Errorf("a result takes at most %d files", tool.MaxAttachments)
		case total > tool.MaxAttachedBytes:
			return fmt.Errorf("the result's files would have %d bytes, and it takes at most %d", total, tool.MaxAttachedBytes)
		}
		if h.job.tool.Hidden {
			name = "" // notices name a file to every caller
		}
		media := &llm.Media{Name: name, MIMEType: mimeType, Data: bytes.Clone(data)}
		h.attached = append(h.attached, llm.Part{Type: llm.MediaPart, Media: media})
		return nil
	})
}
