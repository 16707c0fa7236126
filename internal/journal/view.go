package journal

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/textcut"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// A View is where a log stands: its records, folded. It reaches back as far
// as the log was read, which is always to the start of a run. Callers only
// read it.
type View struct {
	Conversation // of the agent that was called
	Title        string
	User         string // the id of whoever made the thread
	Runs         []*Run

	invocations map[string]*Conversation
	state       jsontext.Value
	patches     []jsontext.Value // not yet applied to state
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

// Status says what the thread is doing.
func (v *View) Status() thread.Status {
	switch run := v.Run(); {
	case run != nil && run.End == nil:
		return thread.Running
	case len(v.OpenCalls()) > 0:
		return thread.Waiting
	}
	return thread.Idle
}

// Of returns the conversation of an invocation, or the thread's own for "".
func (v *View) Of(invocation string) *Conversation {
	if invocation == "" {
		return &v.Conversation
	}
	if v.invocations == nil {
		v.invocations = map[string]*Conversation{}
	}
	if v.invocations[invocation] == nil {
		v.invocations[invocation] = &Conversation{}
	}
	return v.invocations[invocation]
}

// CallIDs returns the ids of all calls, those of sub-agents too.
func (v *View) CallIDs() map[string]bool {
	ids := map[string]bool{}
	add := func(c *Conversation) {
		for _, m := range c.Messages {
			for _, call := range m.Calls() {
				ids[call.ID] = true
			}
		}
	}
	add(&v.Conversation)
	for _, c := range v.invocations {
		add(c)
	}
	return ids
}

// An Item is a message in a transcript.
type Item struct {
	llm.Message
	Invocation string
	Turn       *Turn // if a model wrote it in this thread
}

// Transcript returns the messages of the agent and its sub-agents, in the order
// in which they were stored, except that results come right after their calls.
func (v *View) Transcript() []Item {
	items := make([]Item, 0, len(v.Messages))
	for _, run := range v.Runs {
		for _, r := range run.Records {
			switch {
			case (r.Input != nil || r.Deferred != nil) && r.Invocation == "": // a sub-agent's input is its parent's call
				for _, m := range slices.Concat(r.Input, r.Deferred) {
					items = append(items, Item{Message: m})
				}
			case r.Turn != nil:
				items = append(items, Item{r.Turn.Message, r.Invocation, r.Turn})
			case r.Result != nil:
				items = slices.Insert(items, placeOfResult(items, r.Invocation), Item{Message: r.Result.Message, Invocation: r.Invocation})
			case r.Rewind != nil:
				n := len(items)
				for n > 0 && items[n-1].ID != r.Rewind.After {
					n--
				}
				for n > 0 && n < len(items) && items[n].Invocation != "" {
					n++
				}
				items = items[:n]
			}
		}
	}
	return items
}

// placeOfResult returns the position after a conversation's last turn and the
// results that it has.
func placeOfResult(items []Item, invocation string) int {
	for i, item := range slices.Backward(items) {
		if item.Invocation == invocation && item.Role != llm.User {
			return i + 1
		}
	}
	return len(items)
}

func (v *View) apply(seq int64, r Record) {
	if r.Start != nil {
		if len(v.Runs) == 0 {
			v.User = cmp.Or(r.Start.ThreadUser, r.Start.User["id"])
		}
		v.Runs = append(v.Runs, &Run{Start: *r.Start, Started: time.UnixMilli(r.Time), Seq: seq})
		v.Turns, v.Last = 0, nil
		return
	}
	run := v.Run()
	run.Records = append(run.Records, r)
	v.Of(r.Invocation).apply(run, r)
	switch {
	case r.Input != nil && v.Title == "":
		if i := slices.IndexFunc(r.Input, func(m llm.Message) bool { return m.Role == llm.User }); i >= 0 {
			v.Title = title(r.Input[i].Text())
		}
	case r.Checkpoint != nil && r.Invocation == "":
		v.Title, v.User = r.Checkpoint.Title, r.Checkpoint.User
		v.state, v.patches = r.Checkpoint.State, nil
	case r.State != nil && r.State.Patch != nil:
		v.patches = append(v.patches, r.State.Patch)
	case r.State != nil:
		v.state, v.patches = r.State.Value, nil
	case r.Enter != nil:
		run.Entered = append(run.Entered, r)
	case r.Leave != nil:
		run.Entered = slices.DeleteFunc(run.Entered, func(e Record) bool { return e.Invocation == r.Invocation })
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

func title(text string) string {
	const maxBytes = 80
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if len(line) > maxBytes {
		return textcut.Prefix(line, maxBytes) + "…"
	}
	return strings.TrimSpace(line)
}
