package webhook

import (
	"slices"
	"strings"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/transcript"
)

// batchBytes is the size at which a batch is closed early, so that common servers accept it
// with their default limits. An event is never split.
const batchBytes = 32 << 10

// A stream chooses and shapes a run's events, numbers them, and cuts them into
// the batches of an outbox.
type stream struct {
	opts *Options
	*head

	held map[pieceID]*heldPiece // at level minimal

	// The open batch has count events. They are in encoded, except for a last one that is a
	// delta and may still grow: that is delta, with its text in text.
	count   int
	encoded []byte
	delta   agui.Event
	text    []byte
}

// A heldPiece is a message or call that is not complete yet.
type heldPiece struct {
	starts []agui.Event
	delta  agui.Event
	text   strings.Builder
}

// wants reports whether the webhook gets events like e.
func (o *Options) wants(e *agui.Event) bool {
	has := func(group Group) bool { return slices.Contains(o.Events, group) }
	switch family, _, _ := strings.Cut(string(e.Type), "_"); family {
	case "RUN", "SUBAGENT":
		return has(Run)
	case "TOOL":
		return has(Tools)
	case "TEXT":
		return has(Text)
	case "STEP", "REASONING":
		return has(Steps)
	case "STATE", "ACTIVITY":
		return has(State)
	}
	switch {
	case e.Type != agui.Custom: // MESSAGES_SNAPSHOT, which comes with a discard
		return false
	case e.Name == agui.Field:
		return has(Text)
	case e.Name == agui.Discard:
		return has(Text) || has(Tools) || has(Steps)
	}
	return o.Level == Verbose
}

// add takes the run's next event.
func (s *stream) add(e *agui.Event) {
	// AG-UI requires the list to name exactly the calls that the receiver saw without a result.
	if e.Type == agui.RunFinished && e.Outcome != nil && (s.Cursor.LostCalls || !slices.Contains(s.opts.Events, Tools)) {
		e = new(*e)
		e.Outcome = new(*e.Outcome)
		e.Outcome.PendingToolCallIDs = nil
	}
	s.Generated++
	s.Cursor.heard(e)
	if s.opts.wants(e) && (s.opts.Level != Minimal || !s.hold(e)) {
		s.send(e)
	}
}

// hold keeps back the start and the deltas of a piece, and reports whether e is
// one of those. The piece's end sends them.
func (s *stream) hold(e *agui.Event) bool {
	id := pieceOf(e).pieceID
	switch held := s.held[id]; {
	case id.Kind != "" && transcript.EndOf(e.Type) != "":
		if held == nil {
			held = &heldPiece{}
			s.held[id] = held
		}
		held.starts = append(held.starts, *e)
		return true
	case held == nil:
	case e.IsDelta():
		held.delta = *e
		held.text.WriteString(e.Delta)
		return true
	default:
		delete(s.held, id)
		s.sendAll(held.starts)
		held.delta.Delta = held.text.String()
		if held.delta.Delta != "" {
			s.send(&held.delta)
		}
	}
	return false
}

func (s *stream) sendAll(events []agui.Event) {
	for i := range events {
		s.send(&events[i])
	}
}

// send gives an event its number, or joins it to the one before.
func (s *stream) send(e *agui.Event) {
	s.Cursor.sent(e)
	if s.opts.Level == Verbose || !continues(&s.delta, e) {
		s.encoded, s.delta, s.text = s.openEvents(), agui.Event{}, s.text[:0]
		s.count++
		s.Numbered++
	}
	if e.IsDelta() {
		s.delta, s.text = *e, append(s.text, e.Delta...)
	} else {
		s.encoded = s.appendEvent(s.encoded, e)
	}
	if s.count >= s.opts.BatchSize || len(s.encoded)+len(s.text) >= batchBytes {
		s.seal()
	}
}

// openEvents returns the open batch's events, each after a comma.
func (s *stream) openEvents() []byte {
	if s.delta.Type == "" {
		return s.encoded
	}
	s.delta.Delta = string(s.text)
	return s.appendEvent(s.encoded, &s.delta)
}

func (s *stream) appendEvent(dst []byte, e *agui.Event) []byte {
	dst = append(dst, ',')
	encoded, err := e.AppendJSON(dst)
	if err != nil { // its number is taken, so something must stand for it
		s.opts.Logger.Error("a webhook event could not be encoded", "type", e.Type, "error", err)
		return append(dst, `{"type":"CUSTOM","name":"`+agui.Notice+`","value":{"message":"an event could not be encoded"}}`...)
	}
	return encoded
}

// open returns the open batch as it stands, if it holds anything.
func (s *stream) open() []batch {
	if s.count == 0 {
		return nil
	}
	return []batch{{Seq: s.sealed(), Count: s.count, Events: slices.Concat([]byte("["), s.openEvents()[1:], []byte("]"))}}
}

// sealed is the number of the first event that may still change.
func (s *stream) sealed() int { return s.Numbered - s.count }

// seal closes the open batch.
func (s *stream) seal() {
	s.Tail = append(s.Tail, s.open()...)
	s.count, s.encoded, s.delta, s.text = 0, nil, agui.Event{}, nil
}
