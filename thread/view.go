package thread

import (
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// A View is where a log stands: its records, folded. It reaches back as far
// as the log was read, which is always to the start of a run. Callers only
// read it.
type View struct {
	Title string
	User  string // the id of whoever made the thread
	// Messages is the transcript: whole, whatever the model still sees of it.
	Messages []llm.Message
	Runs     []*Run

	runOf       []*Run // for each message
	index       map[string]int
	checkpoints []checkpointAt
	started     map[string]*Call
}

type checkpointAt struct {
	*Checkpoint
	messages int // how many came before it
}

// Run returns the latest run, or nil.
func (v *View) Run() *Run {
	if len(v.Runs) == 0 {
		return nil
	}
	return v.Runs[len(v.Runs)-1]
}

// FindRun returns the latest run with that id, or nil.
func (v *View) FindRun(id string) *Run {
	for _, run := range slices.Backward(v.Runs) {
		if run.RunID == id {
			return run
		}
	}
	return nil
}

// Index returns the position in Messages of the one with that id.
func (v *View) Index(messageID string) (int, bool) {
	i, ok := v.index[messageID]
	return i, ok
}

// Status says what the thread is doing.
func (v *View) Status() Status {
	switch run := v.Run(); {
	case run != nil && run.End == nil:
		return Running
	case len(v.OpenCalls()) > 0:
		return Waiting
	}
	return Idle
}

// An OpenCall is a call of the last turn that has no result yet.
type OpenCall struct {
	llm.ToolCall
	MessageID string
	Started   *Call // nil unless its tool was started
}

// OpenCalls returns the last turn's unanswered calls, in call order.
func (v *View) OpenCalls() []OpenCall {
	turn := len(v.Messages) - 1
	for turn >= 0 && v.Messages[turn].Role == llm.Tool {
		turn--
	}
	if turn < 0 {
		return nil
	}
	answered := map[string]bool{}
	for _, result := range v.Messages[turn+1:] {
		answered[result.CallID] = true
	}
	var open []OpenCall
	for _, call := range v.Messages[turn].Calls() {
		if !answered[call.ID] {
			open = append(open, OpenCall{call, v.Messages[turn].ID, v.started[call.ID]})
		}
	}
	return open
}

func (v *View) apply(seq int64, r Record) {
	if r.Start != nil {
		if len(v.Runs) == 0 {
			v.User = r.Start.User["id"]
		}
		v.Runs = append(v.Runs, &Run{Start: *r.Start, Started: time.UnixMilli(r.Time), seq: seq})
	}
	run := v.Run()
	switch {
	case r.Input != nil:
		v.add(run, r, r.Input...)
	case r.Turn != nil:
		v.add(run, r, r.Turn.Message)
		run.Turns++
		clear(v.started)
	case r.Result != nil:
		v.add(run, r, r.Result.Message)
	case r.Spend != nil:
		v.add(run, r)
	case r.Call != nil:
		if v.started == nil {
			v.started = map[string]*Call{}
		}
		v.started[r.Call.ID] = r.Call
	case r.Rewind != nil:
		v.rewind(r.Rewind.After)
	case r.Checkpoint != nil:
		v.Title, v.User = r.Checkpoint.Title, r.Checkpoint.User
		v.checkpoints = append(v.checkpoints, checkpointAt{r.Checkpoint, len(v.Messages)})
	case r.Lease != nil:
		if run.Lease.Owner != "" && r.Lease.Owner != "" {
			run.Resumes++
		}
		run.Lease = *r.Lease
	case r.Detached != nil:
		run.Detached = *r.Detached
	case r.End != nil:
		run.End, run.Ended = r.End, time.UnixMilli(r.Time)
	}
}

func (v *View) add(run *Run, r Record, messages ...llm.Message) {
	run.Records = append(run.Records, r)
	if v.index == nil {
		v.index = make(map[string]int, len(messages))
	}
	for i, m := range messages {
		v.index[m.ID] = len(v.Messages) + i
		v.runOf = append(v.runOf, run)
		if v.Title == "" && m.Role == llm.User {
			v.Title = title(m.Text())
		}
	}
	v.Messages = append(v.Messages, messages...)
}

func (v *View) rewind(after string) {
	keep := 0 // a message that was not read is older than all that were
	if i, ok := v.index[after]; ok {
		keep = i + 1
	}
	for _, m := range v.Messages[keep:] {
		delete(v.index, m.ID)
	}
	v.Messages, v.runOf = slices.Clip(v.Messages[:keep]), v.runOf[:keep]
	v.checkpoints = slices.DeleteFunc(v.checkpoints, func(c checkpointAt) bool { return c.messages > keep })
}

func title(text string) string {
	const maxBytes = 80
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if len(line) > maxBytes {
		return prefix(line, maxBytes) + "…"
	}
	return strings.TrimSpace(line)
}
