package openai

import (
	"bytes"
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

type responsesEvent struct {
	Type        string      `json:"type"`
	OutputIndex int         `json:"output_index"`
	ItemID      string      `json:"item_id"`
	Delta       wire.Text   `json:"delta"`
	Text        wire.Text   `json:"text"`
	Arguments   wire.Text   `json:"arguments"`
	Item        *outputItem `json:"item"`
	Response    *response   `json:"response"`
	// A server that does not stream sends the response alone.
	Object string         `json:"object"`
	Error  jsontext.Value `json:"error"`
}

type response struct {
	Status            string         `json:"status"`
	Output            []outputItem   `json:"output"`
	Usage             *usage         `json:"usage"`
	Error             jsontext.Value `json:"error"`
	IncompleteDetails struct {
		Reason string `json:"reason"`
	} `json:"incomplete_details"`
}

type outputItem struct {
	savedItem
	Status    string    `json:"status"`
	CallID    string    `json:"call_id"`
	Name      string    `json:"name"`
	Arguments wire.Text `json:"arguments"`
}

var itemKinds = map[string]llm.PartType{"message": llm.TextPart, "reasoning": llm.ReasoningPart, "function_call": llm.CallPart}

// The phases of a message. Commentary is what a model says on the way to its
// answer. It is kept as reasoning, and goes back to the model as a message.
const (
	commentary  = "commentary"
	finalAnswer = "final_answer"
)

// An item is an output item that is being streamed.
type item struct {
	*wire.Part
	kind llm.PartType // as in itemKinds; it differs from the part's type for commentary
	done bool
}

type responsesDecoder struct {
	reply   *wire.Reply
	event   responsesEvent
	byID    map[string]*item
	byIndex map[int]*item
	items   []*item
	cutOff  bool // a call's item was marked incomplete
}

func newResponsesDecoder(reply *wire.Reply) func([]byte) error {
	return (&responsesDecoder{reply: reply, byID: map[string]*item{}, byIndex: map[int]*item{}}).decode
}

func (d *responsesDecoder) decode(data []byte) error {
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		return wire.Retryable("the reply was cut off before its end")
	}
	d.event = responsesEvent{}
	event := &d.event
	if err := jsonx.Unmarshal(data, event); err != nil {
		return err
	}
	switch name := strings.TrimPrefix(event.Type, "response."); name {
	case "output_text.delta", "refusal.delta":
		d.reply.Refused = d.reply.Refused || name == "refusal.delta" && event.Delta.Value != ""
		d.reply.Append(d.current(llm.TextPart), event.Delta.Value)
	case "reasoning_summary_text.delta", "reasoning_text.delta", "reasoning.delta":
		d.reply.Append(d.current(llm.ReasoningPart), event.Delta.Value)
	case "function_call_arguments.delta":
		d.reply.Append(d.current(llm.CallPart), event.Delta.Value)
	case "function_call_arguments.done":
		d.reply.Complete(d.current(llm.CallPart), event.Arguments.Value)
	case "output_text.done":
		if part := d.current(llm.TextPart); part.Text() == "" {
			d.reply.Append(part, event.Text.Value)
		}
	case "output_item.added", "output_item.done":
		d.item(event.Item, name == "output_item.done")
	case "completed", "incomplete", "failed", "cancelled", "done":
		return d.end(cmp.Or(event.Response, &response{}), name)
	case "error":
		return wire.Reported(data)
	case "":
		if wire.Present(event.Error) {
			return wire.Reported(data)
		}
		if whole := new(response); event.Object == "response" && jsonx.Unmarshal(data, whole) == nil {
			return d.end(whole, whole.Status)
		}
	}
	return nil
}

// current returns the part that a delta event is about.
func (d *responsesDecoder) current(kind llm.PartType) *wire.Part {
	if found := d.find(kind, d.event.ItemID); found != nil {
		return found.Part
	}
	return d.open(kind, d.event.ItemID, "").Part
}

// find returns a streamed item by its id, or else by the event's index: some
// gateways give one item a new id in each event.
func (d *responsesDecoder) find(kind llm.PartType, id string) *item {
	if found := d.byID[id]; found != nil && found.kind == kind && !found.done {
		return found
	}
	if found := d.byIndex[d.event.OutputIndex]; found != nil && found.kind == kind && (!found.done || d.byID[id] == found) {
		return found
	}
	return nil
}

func (d *responsesDecoder) open(kind llm.PartType, id, phase string) *item {
	partType := kind
	if kind == llm.TextPart && phase == commentary {
		partType = llm.ReasoningPart
	}
	opened := &item{Part: d.reply.Open(partType), kind: kind}
	d.items, d.byIndex[d.event.OutputIndex] = append(d.items, opened), opened
	if id != "" {
		d.byID[id] = opened
		d.reply.CountBytes(len(id))
	}
	return opened
}

func (d *responsesDecoder) item(from *outputItem, done bool) {
	if from == nil {
		return
	}
	kind, ok := itemKinds[from.Type]
	if !ok {
		return
	}
	into := d.find(kind, from.ID)
	if into == nil || !done && into.Opaque != nil || into.ID != "" && from.CallID != "" && into.ID != from.CallID {
		into = d.open(kind, from.ID, from.Phase)
	}
	d.fill(into, from, done)
}

// fill updates a streamed item from the provider's own copy of it.
func (d *responsesDecoder) fill(into *item, from *outputItem, done bool) {
	into.done = done
	kept := savedItem{ID: from.ID, Phase: from.Phase}
	switch into.kind {
	case llm.CallPart:
		d.reply.Identify(into.Part, from.CallID, from.Name)
		if done {
			d.reply.Complete(into.Part, from.Arguments.Value)
			d.cutOff = d.cutOff || from.Status == "incomplete"
		}
	case llm.TextPart:
		if into.Type == llm.ReasoningPart && from.Phase == finalAnswer { // it began as commentary
			into.Opaque = nil
			into.Part = d.reply.Open(llm.TextPart)
		}
		if into.Type == llm.ReasoningPart {
			kept.Phase = commentary
		}
		if done {
			d.reply.Complete(into.Part, d.join(from.Content))
		}
	case llm.ReasoningPart:
		if done { // until then its encrypted content may be incomplete
			content := d.join(from.Content)
			d.reply.Complete(into.Part, cmp.Or(d.join(from.Summary), content))
			kept = from.savedItem
			if kept.Summary.Kind() != '[' {
				kept.Summary = jsontext.Value("[]")
			}
			if content == "" {
				kept.Content = nil
			}
		}
	}
	into.Opaque = d.reply.FixedOpaque(catalog.OpenAIResponses, kept)
}

// join returns the text in an item's content or summary.
func (d *responsesDecoder) join(list jsontext.Value) string {
	if text, ok := wire.Unquote(list); ok {
		return text
	}
	var parts []struct {
		Text    string `json:"text"`
		Refusal string `json:"refusal"`
	}
	_ = jsonx.Unmarshal(list, &parts) // anything else holds no text
	var text strings.Builder
	for _, part := range parts {
		text.WriteString(part.Text + part.Refusal)
		d.reply.Refused = d.reply.Refused || part.Refusal != ""
	}
	return text.String()
}

// addMissing takes from the final response what the stream left out.
func (d *responsesDecoder) addMissing(output []outputItem) {
	streamed, called := map[llm.PartType]bool{}, map[string]bool{"": true}
	answered := false
	for _, item := range d.items {
		streamed[item.kind], called[item.ID] = true, true
		answered = answered || item.Type == llm.TextPart
	}
	for i := range output {
		from := &output[i]
		kind, ok := itemKinds[from.Type]
		if !ok {
			continue
		}
		d.event.OutputIndex = i
		if into := d.find(kind, from.ID); into != nil && !into.done {
			d.fill(into, from, true)
		} else if !streamed[kind] || from.Phase == finalAnswer && !answered || !called[from.CallID] {
			d.fill(d.open(kind, from.ID, from.Phase), from, true)
		}
	}
}

func (d *responsesDecoder) end(final *response, event string) error {
	final.Usage.report(d.reply)
	ended := func(status string) bool { return event == status || final.Status == status }
	switch {
	case wire.Present(final.Error):
		return wire.Reported(final.Error)
	case ended("failed"), ended("cancelled"), ended("queued"):
		return wire.Retryable("the provider gave up on the reply")
	}
	d.addMissing(final.Output)
	switch reason := final.IncompleteDetails.Reason; {
	case !ended("incomplete") && !d.cutOff:
		d.reply.Finish = llm.FinishStop
	case reason == "content_filter":
		d.reply.Finish = llm.FinishContentFilter
	case reason == "max_output_tokens" || reason == "":
		d.reply.Finish = llm.FinishLength
	default:
		d.reply.Unfinished(reason)
	}
	d.reply.End()
	return nil
}
