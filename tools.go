package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// outcomeUnknown is what the model must know of a call that was cut off.
const outcomeUnknown = "Its outcome is unknown: it may or may not have taken effect."

// A job is a call that is fit to run.
type job struct {
	tool *tool.Tool
	call tool.Call
}

// callTools answers the last turn's open calls. It stores each call before its
// tool starts and each result as it arrives, and returns errPending if calls
// remain for the caller.
func (r *runner) callTools(open []thread.OpenCall) error {
	if r.agent.ManualTools {
		return errPending
	}
	var queue []job
	for _, call := range open {
		if j, err := r.prepare(call); err != nil {
			r.add(thread.Record{Result: failedResult(call.ID, err, call.Started != nil)})
		} else if j.tool.Run != nil {
			queue = append(queue, j)
		}
	}

	results := make(chan *thread.Result, len(queue))
	running := 0
	for {
		starting, attended, err := r.commitStarts(queue, cmp.Or(r.agent.MaxParallelTools, DefaultMaxParallelTools)-running)
		if err != nil {
			return err
		}
		for _, j := range queue[:starting] {
			go r.execute(j, results)
		}
		queue, running = queue[starting:], running+starting

		var stopped <-chan struct{}
		if running == 0 {
			if r.work.Err() != nil {
				return context.Cause(r.work)
			}
			if len(queue) == 0 {
				break
			}
			stopped = r.work.Done()
		}
		select {
		case result := <-results:
			running -= r.addResults(result, results)
		case <-attended:
		case <-stopped:
		}
	}
	if len(r.log.OpenCalls()) > 0 {
		return errPending
	}
	return nil
}

// commitStarts stores what is staged, along with the start of as many jobs as
// may start now. If none may for want of a client, it returns a channel that
// is closed when one is back.
func (r *runner) commitStarts(queue []job, free int) (starting int, attended <-chan struct{}, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if attended = r.attendance.back; attended == nil && r.work.Err() == nil {
		starting = min(len(queue), free)
	}
	for _, j := range queue[:starting] {
		r.log.Add(thread.Record{Call: &thread.Call{ID: j.call.ID, Definition: definitionOf(j.tool)}})
	}
	return starting, attended, r.commitLocked()
}

// addResults stages a result and any others that are ready, so that they share
// a commit, and returns how many there were.
func (r *runner) addResults(result *thread.Result, more <-chan *thread.Result) (n int) {
	for n = 1; ; n++ {
		if result != nil {
			r.add(thread.Record{Result: result})
		}
		select {
		case result = <-more:
		default:
			return n
		}
	}
}

// prepare checks a call. Its error is for the model to act on.
func (r *runner) prepare(call thread.OpenCall) (job, error) {
	t := findTool(r.tools, call.Name)
	if call.Started != nil && (t == nil || !t.Idempotent || definitionOf(t) != call.Started.Definition) {
		return job{}, errors.New("a restart cut this call off, and it was not run again. " + outcomeUnknown)
	}
	if t == nil {
		return job{}, fmt.Errorf("there is no tool named %q. %s", call.Name, listTools(r.tools))
	}
	args, ok := call.Object()
	if !ok {
		return job{}, fmt.Errorf("the arguments are not a valid JSON object, so %s was not run. They were: %s", t.Name, thread.Cut(call.Arguments, 1<<10))
	}
	if err := t.CheckArguments(args); err != nil {
		return job{}, fmt.Errorf("invalid arguments, so %s was not run: %s", t.Name, thread.Cut(err.Error(), 2<<10))
	}
	return job{t, tool.Call{
		ID: call.ID, Arguments: args, IdempotencyKey: digest(r.key.id, call.MessageID, call.ID),
		ThreadID: r.key.id, RunID: r.state.RunID, User: r.state.User, Header: r.header,
	}}, nil
}

// execute runs a job and sends exactly one result, on time even if the tool
// ignores its context. The result is nil if a shutdown cut the call off: like
// one cut off by a crash, it stays open for the run's next owner.
func (r *runner) execute(j job, results chan<- *thread.Result) {
	limit := cmp.Or(j.tool.Timeout, tool.DefaultTimeout)
	ctx, cancel := context.WithTimeout(r.ctx, limit)
	defer cancel()
	began := time.Now()

	report := func(text string, err error) {
		switch cause := context.Cause(r.ctx); {
		case err == nil || ctx.Err() == nil:
		case errors.Is(cause, ErrShutdown):
			results <- nil
			return
		case cause != nil:
			err = fmt.Errorf("the call was stopped because %s. %s", endFor(cause).Error, outcomeUnknown)
		default:
			err = fmt.Errorf("the tool timed out after %v. %s", limit, outcomeUnknown)
		}
		result := &thread.Result{Message: resultMessage(j.call.ID, text), Ran: true}
		if err != nil {
			result = failedResult(j.call.ID, err, true)
		}
		shown := &result.Message.Parts[0].Text
		*shown = strings.ToValidUTF8(thread.Cut(*shown, cmp.Or(j.tool.MaxResultBytes, tool.DefaultMaxResultBytes)), "\uFFFD")
		result.Duration = time.Since(began).Milliseconds()
		results <- result
	}
	inTime := context.AfterFunc(ctx, func() { report("", ctx.Err()) })

	text, err := "", errors.New("the tool exited without a result")
	defer func() {
		if p := recover(); p != nil {
			r.rt.opts.Logger.Error("a tool panicked", "tool", j.tool.Name, "thread", r.key.id, "run", r.state.RunID, "panic", p, "stack", string(debug.Stack()))
			err = fmt.Errorf("the tool panicked: %v", p)
		}
		if inTime() {
			report(text, err)
		}
	}()
	if ctx.Err() == nil {
		text, err = j.tool.Run(ctx, j.call)
	}
}

// closeCalls gives each open call an error result.
func closeCalls(log *thread.Log, why string) {
	for _, call := range log.OpenCalls() {
		err := errors.New("this call was not run: " + why)
		if call.Started != nil {
			err = fmt.Errorf("this call was cut off: %s. %s", why, outcomeUnknown)
		}
		log.Add(thread.Record{Result: failedResult(call.ID, err, call.Started != nil)})
	}
}

func failedResult(callID string, err error, ran bool) *thread.Result {
	// The word is in the text because not every wire has a flag for it.
	message := resultMessage(callID, "Error: "+err.Error())
	message.IsError = true
	return &thread.Result{Message: message, Ran: ran}
}

func resultMessage(callID, text string) llm.Message {
	return llm.Message{ID: newID(), Role: llm.Tool, CallID: callID, Parts: []llm.Part{{Text: text}}}
}

func definitionOf(t *tool.Tool) string {
	return digest(t.Name, t.Description, string(t.Parameters), t.Revision)
}

func findTool(tools []tool.Tool, name string) *tool.Tool {
	if i := slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Name == name }); i >= 0 {
		return &tools[i]
	}
	return nil
}

func listTools(tools []tool.Tool) string {
	if len(tools) == 0 {
		return "You have no tools."
	}
	names := make([]string, len(tools))
	for i, t := range tools {
		names[i] = t.Name
	}
	return "The tools are: " + strings.Join(names, ", ")
}

func callerTools(declared []agui.Tool) []tool.Tool {
	tools := make([]tool.Tool, len(declared))
	for i, t := range declared {
		tools[i] = tool.Tool{Name: t.Name, Description: t.Description}
		if t.Parameters.Kind() == '{' {
			tools[i].Parameters = t.Parameters
		}
	}
	return tools
}

// forwardedHeader returns the part of a caller's headers that tools ask for.
func forwardedHeader(tools []tool.Tool, all http.Header) http.Header {
	var header http.Header
	for _, t := range tools {
		for _, name := range t.ForwardHeaders {
			if values := all.Values(name); len(values) > 0 {
				if header == nil {
					header = http.Header{}
				}
				header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
			}
		}
	}
	return header
}
