package webhook

import (
	"slices"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/transcript"
)

// A cursor records how much of a run's log has been numbered, so that another process can go
// on from there.
//
// Events that come from a stored record are in the log's order, so they are only counted, from
// the latest tool result. A draft is streamed before it is stored, and may never be stored.
// Its pieces are therefore listed, until a later record of the same agent shows that it was
// stored. This keeps a cursor small however long its run is.
type cursor struct {
	// Started tells apart runs that share an id. It is 0 before the first.
	Started int64 `json:"started,omitzero"`
	Ended   bool  `json:"ended,omitzero"`
	// Result names the latest tool result, and Records counts those since.
	Result  string `json:"result,omitzero"`
	Records int    `json:"records,omitzero"`
	// HasState says that the run's state needs no baseline any more.
	HasState bool `json:"hasState,omitzero"`

	Pieces []piece `json:"pieces,omitempty"`
	// Unclosed holds the end event of everything that is open.
	Unclosed []agui.Event `json:"owed,omitempty"`
	// LostCalls says that some call was sent and then discarded.
	LostCalls bool `json:"lostCalls,omitzero"`
}

// A piece is a message, a call or a typed field that is not text.
type piece struct {
	pieceID
	Message    string `json:"message"` // the id of the message that the piece belongs to
	Invocation string `json:"invocation,omitzero"`
	// Sent counts the items of an array, or the characters of text. It does not count bytes,
	// because storing text can change them.
	Sent int `json:"sent"`
}

type pieceID struct {
	Kind agui.EventType `json:"kind"` // the type of the events that carry its content
	ID   string         `json:"id"`
}

// pieceOf returns the piece that an event is about, with as much Sent as the
// event carries. Its Kind is empty if there is none.
func pieceOf(e *agui.Event) piece {
	p := piece{Message: e.MessageID, Invocation: e.SubagentRunID, Sent: utf8.RuneCountInString(e.Delta)}
	switch e.Type {
	case agui.TextMessageStart, agui.TextMessageContent, agui.TextMessageEnd:
		p.pieceID = pieceID{agui.TextMessageContent, e.MessageID}
	case agui.ReasoningStart, agui.ReasoningMessageStart, agui.ReasoningMessageContent, agui.ReasoningMessageEnd, agui.ReasoningEnd:
		p.pieceID = pieceID{agui.ReasoningMessageContent, e.MessageID}
	case agui.ToolCallStart, agui.ToolCallArgs, agui.ToolCallEnd:
		p.pieceID, p.Message = pieceID{agui.ToolCallArgs, e.ToolCallID}, e.ParentMessageID
	case agui.Custom:
		if e.Name == agui.Field {
			f := valueOf[field](e)
			p.pieceID, p.Message, p.Sent = pieceID{agui.Custom, f.MessageID + "/" + f.Name}, f.MessageID, len(f.items())
		}
	}
	return p
}

// A field is the value of a freshet.field event.
type field struct {
	Append    bool           `json:"append"`
	MessageID string         `json:"messageId"`
	Name      string         `json:"name"`
	Value     jsontext.Value `json:"value"`
}

// items returns the items of an array, or any other value as one item.
func (f field) items() (items []jsontext.Value) {
	if jsonx.Unmarshal(f.Value, &items) != nil {
		return []jsontext.Value{f.Value}
	}
	return items
}

// A discard is the value of a freshet.discard event.
type discard struct {
	MessageIDs  []string `json:"messageIds"`
	ToolCallIDs []string `json:"toolCallIds,omitempty"`
}

func valueOf[T any](e *agui.Event) (value T) {
	_ = jsonx.Unmarshal(e.Value, &value) // the runtime wrote it
	return value
}

// isRecord reports whether an event has exactly one counterpart in a replay, in the same
// order. The one exception is a tool result that the caller sent, which comes first and is not
// replayed. State snapshots are not records, since they may be missing or repeated.
func isRecord(e *agui.Event) bool {
	switch e.Type {
	case agui.ToolCallResult, agui.StateDelta, agui.SubagentStarted, agui.SubagentFinished, agui.SubagentError:
		return true
	}
	return false
}

func resultName(e *agui.Event) string { return digest(e.MessageID, e.ToolCallID) }

// unheard returns the part of a replay after the last record that the cursor has passed.
func (c *cursor) unheard(replay []agui.Event) []agui.Event {
	last := max(0, slices.IndexFunc(replay, func(e agui.Event) bool { return e.Type == agui.ToolCallResult && resultName(&e) == c.Result }))
	for i, skip := last+1, c.Records; i < len(replay) && skip > 0; i++ {
		if isRecord(&replay[i]) {
			last, skip = i, skip-1
		}
	}
	return replay[last+1:]
}

// heard moves the cursor past an event of the run, whether or not the event is sent.
func (c *cursor) heard(e *agui.Event) {
	c.HasState = c.HasState || e.Type == agui.StateSnapshot || e.Type == agui.StateDelta
	switch {
	case e.Type == agui.RunStarted:
		*c = cursor{Started: e.Timestamp}
	case e.IsFinal():
		*c = cursor{Started: c.Started, Ended: true}
	case isRecord(e):
		c.Records++
		if e.Type == agui.ToolCallResult {
			c.Result, c.Records = resultName(e), 0
		}
		c.Pieces = slices.DeleteFunc(c.Pieces, func(p piece) bool { return p.Invocation == e.SubagentRunID })
	case e.Type == agui.Custom && e.Name == agui.Discard:
		d := valueOf[discard](e)
		c.Pieces = slices.DeleteFunc(c.Pieces, func(p piece) bool {
			isCall := p.Kind == agui.ToolCallArgs
			gone := slices.Contains(d.MessageIDs, p.Message) || isCall && slices.Contains(d.ToolCallIDs, p.ID)
			c.LostCalls = c.LostCalls || gone && isCall
			return gone
		})
	}
}

// sent notes an event that was numbered.
func (c *cursor) sent(e *agui.Event) {
	if p := pieceOf(e); p.Kind != "" {
		if i := slices.IndexFunc(c.Pieces, func(known piece) bool { return known.pieceID == p.pieceID }); i >= 0 {
			c.Pieces[i].Sent += p.Sent
		} else {
			c.Pieces = append(c.Pieces, p)
		}
	}
	if !e.IsDelta() {
		c.Unclosed = transcript.Unclosed(c.Unclosed, e)
	}
}

// findUnclosed returns the index in Unclosed of the end event of that type for the message, call or step
// of e. It returns -1 if that is not open.
func (c *cursor) findUnclosed(end agui.EventType, e *agui.Event) int {
	return slices.IndexFunc(c.Unclosed, func(o agui.Event) bool {
		return o.Type == end && o.SubagentRunID == e.SubagentRunID && o.StepName == e.StepName && o.MessageID == e.MessageID && o.ToolCallID == e.ToolCallID
	})
}
