package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// execute runs a job and sends exactly one outcome, on time even if the tool
// ignores its context.
func (inv *invocation) execute(j job, outcomes chan<- outcome) {
	if j.subagent != nil {
		outcomes <- inv.delegate(j)
		return
	}
	limit := cmp.Or(j.tool.Timeout, tool.DefaultTimeout)
	ctx, watched := inv.run.watch(inv.ctx, inv.agent, Span{Kind: ToolSpan, Call: j.ToolCall})
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	began, host := time.Now(), &host{inv: inv, job: j, ctx: ctx}

	report := func(text string, err error) {
		host.close()
		switch cause := context.Cause(inv.ctx); {
		case err == nil || ctx.Err() == nil:
		case errors.Is(cause, ErrShutdown):
			watched.end(Span{Err: cause})
			outcomes <- outcome{} // as after a crash, the run's next owner decides
			return
		case cause != nil:
			err = fmt.Errorf("this call was cut off: %s. %s", endFor(cause).Error, outcomeUnknown)
		default:
			err = fmt.Errorf("the tool timed out after %v. %s", limit, outcomeUnknown)
		}
		maxBytes := cmp.Or(j.tool.MaxResultBytes, tool.DefaultMaxResultBytes)
		if err != nil {
			err = errors.New(thread.Cut(err.Error(), max(maxBytes, 1<<10)))
		}
		result := newToolResult(j.OpenCall, thread.Cut(text, maxBytes), err)
		result.Message.Parts = append(result.Message.Parts, host.attached...)
		result.Duration = time.Since(began).Milliseconds()
		watched.end(Span{Err: err, Result: result.Message.Text()})
		outcomes <- outcome{result: result}
	}
	inTime := context.AfterFunc(ctx, func() { report("", ctx.Err()) })

	text, err := "", errors.New("the tool exited without a result")
	defer func() {
		if p := recover(); p != nil {
			inv.logPanic("tool "+j.tool.Name+" panicked", p)
			err = fmt.Errorf("the tool panicked: %v", p)
		}
		if inTime() {
			report(text, err)
		}
	}()
	if r := inv.run; ctx.Err() == nil {
		text, err = j.tool.Run(ctx, tool.Call{
			ID: j.ID, Arguments: j.arguments, IdempotencyKey: digest(r.key.id, j.MessageID, j.ID),
			ThreadID: r.key.id, RunID: r.state.RunID, User: maps.Clone(r.state.User), Header: r.header,
			Remembered: j.Started.Note, Host: host,
		})
	}
}

// A host is the [tool.Host] of one call.
type host struct {
	inv *invocation
	job job
	ctx context.Context
	// closed is guarded by the runner's mutex, so that nothing of a call is
	// stored or sent after its result.
	closed   bool
	attached []llm.Part // changes only until closed is set
}

var errCallOver = errors.New("the call already has its result")

func (h *host) close() {
	h.inv.run.mu.Lock()
	defer h.inv.run.mu.Unlock()
	h.closed = true
}

func (h *host) whileOpen(do func() error) error {
	h.inv.run.mu.Lock()
	defer h.inv.run.mu.Unlock()
	if h.closed {
		return errCallOver
	}
	return do()
}

func (h *host) commit(record thread.Record) error {
	return h.whileOpen(func() error {
		h.inv.addLocked(record)
		return h.inv.run.commitLocked()
	})
}

func (h *host) Remember(note string) error {
	return h.commit(thread.Record{Call: &thread.Call{ID: h.job.ID, Definition: h.job.Started.Definition, Note: note}})
}

func (h *host) Spent(origin llm.Origin, usage *llm.Usage) {
	_ = h.whileOpen(func() error { // the run may have ended, and with it the count
		h.inv.addLocked(thread.Record{Spend: &thread.Spend{Origin: origin, Usage: usage}})
		return nil
	})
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
	_ = h.whileOpen(func() error { // too late is no harm
		h.inv.publish(stamped(&agui.Event{Type: agui.ActivitySnapshot, MessageID: h.job.ID + "-progress", ActivityType: agui.ProgressActivity, Content: &agui.Content{Object: content}}))
		return nil
	})
}

// forwardedHeader returns the part of a caller's headers that tools ask for.
func forwardedHeader(agent *Agent, all http.Header) http.Header {
	header := http.Header{}
	for _, member := range agent.Crew() {
		for _, t := range member.Tools {
			for _, name := range t.ForwardHeaders {
				if values := all.Values(name); len(values) > 0 {
					header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
				}
			}
		}
	}
	return header
}
