package live

import (
	"crypto/rand"
	"regexp"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
)

// A Scope is one invocation's part of a run: that of the agent that was called, or of
// a sub-agent. It holds what a listener that joins late cannot get from the log, which
// is the open step and the turn that is being written.
type Scope struct {
	run        *Run
	invocation string

	// The run's mutex guards these.
	step  string
	draft *draft
}

// NewScope returns the scope of an invocation. It lasts until that invocation's Leave
// record is stored, or the run ends.
func (r *Run) NewScope(invocation string) *Scope {
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &Scope{run: r, invocation: invocation}
	r.scopes = append(r.scopes, s)
	return s
}

// Add stages records as the invocation's own.
func (s *Scope) Add(records ...journal.Record) {
	s.run.Update(func(log *journal.Log) {
		for _, record := range records {
			record.Invocation = s.invocation
			log.Add(record)
		}
	})
}

// Publish sends an event as the invocation's own.
func (s *Scope) Publish(event *agui.Event) {
	event.SubagentRunID = s.invocation
	s.run.Publish(event)
}

// Announce tells listeners of the notices that are new in this run, and returns those.
func (s *Scope) Announce(notices []string) (fresh []string) {
	for _, notice := range notices {
		if s.run.isNewNotice(notice) {
			fresh = append(fresh, notice)
			s.Publish(CustomEvent(agui.Notice, map[string]any{"message": notice}))
		}
	}
	return fresh
}

func (r *Run) isNewNotice(notice string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.noticed == nil {
		r.noticed = map[string]bool{}
	}
	known := r.noticed[notice]
	r.noticed[notice] = true
	return !known
}

// BeginStep finishes the open step, if there is one, and starts the next.
func (s *Scope) BeginStep(name string) {
	s.run.mu.Lock()
	defer s.run.mu.Unlock()
	s.end()
	s.step = name
	s.run.send(eventqueue.Item{Event: s.stepEvent(agui.StepStarted)})
}

func (s *Scope) stepEvent(kind agui.EventType) *agui.Event {
	return Stamped(&agui.Event{Type: kind, StepName: s.step, SubagentRunID: s.invocation})
}

// end closes all that is open in the scope.
func (s *Scope) end() {
	if s.draft != nil {
		s.draft.end()
	}
	if s.step != "" {
		s.run.send(eventqueue.Item{Event: s.stepEvent(agui.StepFinished)})
	}
	s.step, s.draft = "", nil
}

// A Draft is a model's turn that is being streamed and is not in the log yet.
type Draft struct {
	scope *Scope
	draft draft
}

// NewDraft begins the turn with that message id. The text of a typed turn is kept but
// not streamed: the caller finds its fields, and writes those.
func (s *Scope) NewDraft(id string, typed bool) *Draft {
	d := &Draft{s, draft{id: id, invocation: s.invocation, typed: typed, emit: s.run.send, callIDs: &s.run.callIDs}}
	s.run.Update(func(*journal.Log) { s.draft = &d.draft })
	return d
}

// Write adds a piece of the model's reply.
func (d *Draft) Write(delta llm.Delta) {
	d.scope.run.mu.Lock()
	defer d.scope.run.mu.Unlock()
	d.draft.write(&delta)
}

// WriteField adds a piece of a typed turn's field.
func (d *Draft) WriteField(delta signature.Delta) {
	d.scope.run.mu.Lock()
	defer d.scope.run.mu.Unlock()
	if delta.Value == nil {
		d.draft.writeText(delta.Field.Name, delta.Text)
	} else {
		d.draft.writeValue(delta.Field.Name, delta.Value, delta.Field.Array)
	}
}

// End closes the turn's open messages and calls.
func (d *Draft) End() {
	d.scope.run.mu.Lock()
	defer d.scope.run.mu.Unlock()
	d.draft.end()
}

// Turn returns what has been written so far. Its calls have the ids under which they
// were streamed. Only the goroutine that writes the draft may call it.
func (d *Draft) Turn() *journal.Turn { return d.draft.item().Turn }

// DraftText returns what the agent that was called has written of its next answer.
func (r *Run) DraftText() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, s := range r.scopes {
		if s.invocation == "" && s.draft != nil && !s.draft.typed {
			return s.draft.text.String()
		}
	}
	return ""
}

// callIDs keeps the ids of a thread's calls apart, since clients would confuse two with
// one id. Some servers number each turn's calls from zero, and some give no ids.
type callIDs struct {
	used       map[string]bool
	incomplete bool // the thread has calls that are not in used
}

var numberedID = regexp.MustCompile(`^.{0,7}$|[_:-]\d{1,3}$`)

// unique returns the provider's id for a call, or a new one if that may be taken.
func (c *callIDs) unique(id string) string {
	if id == "" || c.used[id] || c.incomplete && numberedID.MatchString(id) {
		id = "call_" + rand.Text()
	}
	c.used[id] = true
	return id
}
