package webhook

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
)

// catchUp adds the events of a run's replay that the stream lacks, and discards what the
// stream has sent that is not in the log. baseline, if not nil, is the state that the run
// began with.
func (s *stream) catchUp(replay []agui.Event, baseline jsontext.Value) {
	clear(s.held)
	switch started := replay[0].Timestamp; {
	case started < s.Cursor.Started, started == s.Cursor.Started && s.Cursor.Ended:
		return
	case started > s.Cursor.Started:
		s.abandon()
		s.add(&replay[0])
	}
	s.withdraw(replay)
	if baseline != nil && !s.Cursor.HasState {
		s.add(&agui.Event{Type: agui.StateSnapshot, Timestamp: s.Cursor.Started, Snapshot: baseline})
	}

	begun := map[pieceID]*remainder{}
	for _, p := range s.Cursor.Pieces {
		begun[p.pieceID] = &remainder{skip: p.Sent}
	}
	for _, e := range s.Cursor.unheard(replay) {
		if rest := begun[pieceOf(&e).pieceID]; rest != nil {
			s.complete(rest, e)
		} else {
			s.add(&e)
		}
	}
}

// abandon ends the stream's unfinished run with an error, because the log no longer has that
// run.
func (s *stream) abandon() {
	if s.Cursor.Started != 0 && !s.Cursor.Ended {
		clear(s.held)
		s.add(&agui.Event{
			Type: agui.RunError, Timestamp: time.Now().UnixMilli(), Code: "unavailable",
			Message: "the rest of the run is not known: its thread is no longer stored",
		})
	}
}

// withdraw closes the open steps, and closes and discards the pieces that are
// not in the log.
func (s *stream) withdraw(replay []agui.Event) {
	messageOf, messages := map[pieceID]string{}, map[string]bool{}
	for i := range replay {
		if p := pieceOf(&replay[i]); p.Kind != "" && p.Message != "" {
			messageOf[p.pieceID], messages[p.Message] = p.Message, true
		}
	}
	var gone discard
	kept := map[pieceID]bool{}
	for _, p := range s.Cursor.Pieces {
		switch {
		case messageOf[p.pieceID] == p.Message: // a later turn may have used a lost call's id
			kept[p.pieceID] = true
		case !messages[p.Message] && !slices.Contains(gone.MessageIDs, p.Message):
			gone.MessageIDs = append(gone.MessageIDs, p.Message)
		case messages[p.Message] && p.Kind == agui.ToolCallArgs:
			gone.ToolCallIDs = append(gone.ToolCallIDs, p.ID)
		}
	}

	now := time.Now().UnixMilli()
	for _, end := range slices.Backward(slices.Clone(s.Cursor.Unclosed)) {
		end.Timestamp = now
		if !kept[pieceOf(&end).pieceID] {
			s.Generated++
			s.send(&end)
		}
	}
	if len(gone.MessageIDs)+len(gone.ToolCallIDs) > 0 {
		value, _ := jsonx.Marshal(gone) // strings cannot fail
		s.add(&agui.Event{Type: agui.Custom, Timestamp: now, Name: agui.Discard, Value: value})
	}
}

// A remainder is what is left to send of a piece that was begun.
type remainder struct {
	skip   int          // how much of the rest of the replay's piece was already sent
	starts []agui.Event // the events that open the piece again, if anything is left of it
}

// complete sends as much of a replayed event as has not been sent.
func (s *stream) complete(rest *remainder, e agui.Event) {
	switch end := transcript.EndOf(e.Type); {
	case end != "":
		if s.Cursor.findUnclosed(end, &e) < 0 {
			rest.starts = append(rest.starts, e)
		}
		return
	case e.IsDelta():
		text := []rune(e.Delta)
		n := min(rest.skip, len(text))
		rest.skip, e.Delta = rest.skip-n, string(text[n:])
		// A call that has ended is not opened again, since that would replace its arguments.
		if e.Delta == "" || e.Type == agui.ToolCallArgs && rest.starts != nil {
			return
		}
		s.sendAll(rest.starts)
		rest.starts = nil
	case e.Type == agui.Custom:
		f := valueOf[field](&e)
		items := f.items()
		if len(items) <= rest.skip {
			return
		}
		f.Append = true
		f.Value, _ = jsonx.Marshal(items[rest.skip:]) // the items were just decoded, so they are valid
		e.Value, _ = jsonx.Marshal(f)
	default:
		rest.starts = nil
		if s.Cursor.findUnclosed(e.Type, &e) < 0 {
			return
		}
	}
	s.Generated++
	s.send(&e)
}
