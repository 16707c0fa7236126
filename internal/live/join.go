package live

import (
	"slices"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/eventqueue"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
)

// A Position is where a run stands at one moment: how far its log is stored, and what
// is open beyond that.
type Position struct {
	Seq   int64
	Steps []*agui.Event // the STEP_STARTED of each step that is open
	Turns []*OpenTurn
}

// An OpenTurn is a turn whose calls a rejoining client gets as a stream.
type OpenTurn struct {
	journal.Item `json:"Item"`
	Values       []*agui.Event // its fields that are not text
	Current      *agui.Event   // the delta event of its open message, if any
	Ended        bool
}

// Join returns the log as it is stored, the run's position, and a listener for all that
// follows, so that nothing is missed or doubled. It returns no listener, and nothing
// else, if the run is no longer written here.
func (r *Run) Join() (*journal.Log, *Position, *Listener) {
	r.awaitBegin()
	r.mu.Lock()
	if r.closed {
		r.mu.Unlock()
		return nil, nil, nil
	}
	r.clientCame()
	stored, at, l := r.log.Committed(), &Position{Seq: r.log.Seq()}, r.listen()
	for _, s := range r.scopes {
		if s.step != "" {
			at.Steps = append(at.Steps, s.stepEvent(agui.StepStarted))
		}
		if d := s.draft; d != nil {
			at.Turns = append(at.Turns, &OpenTurn{d.item(), slices.Clip(d.values), d.current, d.ended})
		}
	}
	r.mu.Unlock()
	return stored(), at, l
}

// Reopen emits the turn's fields and calls, and leaves open what was open.
func (t *OpenTurn) Reopen(emit func(eventqueue.Item)) {
	for _, value := range t.Values {
		emit(eventqueue.Item{Event: value})
	}
	d := &draft{id: t.ID, invocation: t.Invocation, emit: emit}
	for delta := range Deltas(t.Parts) {
		if delta.Type == llm.CallPart {
			d.write(&delta)
		}
	}
	if t.Ended {
		d.end()
	} else if t.Current != nil {
		d.open(t.Current.Type, t.Current.MessageID, nil)
	}
}
