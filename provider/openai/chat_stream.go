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

type chatChunk struct {
	Choices []chatChoice   `json:"choices"`
	Usage   *usage         `json:"usage"`
	Error   jsontext.Value `json:"error"`
	Message jsontext.Value `json:"message"` // some errors have no wrapping
	Detail  jsontext.Value `json:"detail"`
	Groq    *struct {
		Usage *usage         `json:"usage"`
		Error jsontext.Value `json:"error"`
	} `json:"x_groq"`
}

type chatChoice struct {
	Delta              chatDelta      `json:"delta"`
	Message            *chatDelta     `json:"message"` // the whole turn, from a server that does not stream
	FinishReason       string         `json:"finish_reason"`
	NativeFinishReason string         `json:"native_finish_reason"`
	Usage              *usage         `json:"usage"`
	Error              jsontext.Value `json:"error"`
}

type chatDelta struct {
	Content          wire.Text         `json:"content"`
	Refusal          string            `json:"refusal"`
	ReasoningContent wire.Text         `json:"reasoning_content"`
	Reasoning        wire.Text         `json:"reasoning"`
	ReasoningDetails []reasoningDetail `json:"reasoning_details"`
	ToolCalls        []callFragment    `json:"tool_calls"`
}

// A chatDecoder reads the chunks of every compatible vendor, with no need to
// know which one it is.
type chatDecoder struct {
	reply   *wire.Reply
	chunk   chatChunk // reused, to save allocations
	calls   chatCalls
	content contentReader

	thought    *wire.Part // the first reasoning, which carries the opaque data
	field      string     // in which reasoning comes
	details    reasoningDetails
	hasContent bool // a chunk has had content, so a whole message would only repeat it

	template chunkTemplate
	pieces   int // how many pieces of text the current chunk has added
}

func newChatDecoder(reply *wire.Reply) func([]byte) error {
	return (&chatDecoder{reply: reply, content: contentReader{reply: reply}}).decode
}

func (d *chatDecoder) decode(data []byte) error {
	if text, ok := d.template.match(data); ok {
		d.append(d.template.part, text)
		return nil
	}
	if string(bytes.TrimSpace(data)) == "[DONE]" {
		d.content.end()
		d.reply.End()
		return nil
	}
	d.chunk = chatChunk{Choices: d.chunk.Choices[:0]}
	chunk := &d.chunk
	if err := jsonx.Unmarshal(data, chunk); err != nil {
		return err
	}
	d.pieces, d.template.valid = 0, false
	chunk.Usage.report(d.reply)
	if chunk.Groq != nil {
		chunk.Groq.Usage.report(d.reply)
		if wire.Present(chunk.Groq.Error) {
			return wire.Reported(chunk.Groq.Error)
		}
	}
	var failure error
	for i := range chunk.Choices {
		failure = cmp.Or(failure, d.choice(&chunk.Choices[i], data))
	}
	if wire.Present(chunk.Error) || len(chunk.Choices) == 0 && (wire.Present(chunk.Message) || wire.Present(chunk.Detail)) {
		return wire.Reported(data)
	}
	if d.pieces != 1 {
		d.template.valid = false // a template can repeat only one piece
	}
	return failure
}

func (d *chatDecoder) choice(choice *chatChoice, data []byte) error {
	choice.Usage.report(d.reply)
	d.delta(&choice.Delta, data)
	d.hasContent = d.hasContent || d.pieces > 0
	if choice.Message != nil && !d.hasContent {
		d.delta(choice.Message, nil)
		d.hasContent = true
	}
	if wire.Present(choice.Error) {
		return wire.Reported(choice.Error)
	}
	// OpenRouter can report "stop" for a reply that its native reason shows was cut off.
	for _, reason := range [...]string{choice.FinishReason, choice.NativeFinishReason} {
		switch strings.ToLower(reason) {
		case "", "null":
		case "length", "model_length", "max_tokens", "max_output_tokens", "model_context_window_exceeded":
			d.reply.Finish = llm.FinishLength
		case "content_filter", "refusal", "safety", "sensitive", "recitation", "prohibited_content":
			d.reply.Finish = llm.FinishContentFilter
		case "error", "network_error", "abort", "insufficient_system_resource", "malformed_function_call":
			return wire.Retryable("the provider gave up on the reply: " + reason)
		default:
			d.reply.Finish = cmp.Or(d.reply.Finish, llm.FinishStop)
		}
	}
	if d.reply.Finish != "" {
		d.content.end()
	}
	return nil
}

func (d *chatDecoder) delta(delta *chatDelta, data []byte) {
	d.reasoning(delta, data)
	if delta.Content.IsJSON {
		var parts []contentPart
		if jsonx.Unmarshal([]byte(delta.Content.Value), &parts) != nil {
			parts = []contentPart{{Text: delta.Content.Value}} // a number, say, that lost its quotes
		}
		d.contentParts(parts, llm.TextPart)
	} else if delta.Content.Value != "" {
		d.add(nil, delta.Content, data)
	}
	if delta.Refusal != "" {
		d.reply.Refused = true
		d.add(d.reply.Current(llm.TextPart), wire.Text{Value: delta.Refusal}, nil)
	}
	for i := range delta.ToolCalls {
		d.call(&delta.ToolCalls[i], data)
	}
}

// append adds text to a part, or with no part, to the reply's content.
func (d *chatDecoder) append(part *wire.Part, text string) {
	if part == nil {
		d.content.write(text)
	} else {
		d.reply.Append(part, text)
	}
}

// add appends a piece of text. data is the chunk that the piece is in, which becomes the
// template for the next chunk. It is nil if chunks like this one must be decoded in full.
func (d *chatDecoder) add(part *wire.Part, piece wire.Text, data []byte) {
	d.pieces++
	d.append(part, piece.Value)
	if data != nil && !piece.IsJSON && piece.Value != "" {
		d.template.set(part, data[:piece.Start], data[piece.End:])
	}
}

// A contentPart is an element of content that comes as a list, as Mistral's does.
type contentPart struct {
	Text     string    `json:"text"`
	Thinking wire.Text `json:"thinking"`
}

func (d *chatDecoder) contentParts(parts []contentPart, kind llm.PartType) {
	for _, part := range parts {
		if thinking := part.Thinking; thinking.Value != "" && kind == llm.TextPart {
			inner := []contentPart{{Text: thinking.Value}}
			if !thinking.IsJSON || jsonx.Unmarshal([]byte(thinking.Value), &inner) == nil {
				d.contentParts(inner, llm.ReasoningPart)
			}
		}
		switch {
		case part.Text == "":
		case kind == llm.ReasoningPart:
			d.add(d.thoughtIn(thinkingChunks), wire.Text{Value: part.Text}, nil)
		default:
			d.add(nil, wire.Text{Value: part.Text}, nil)
		}
	}
}

// reasoning reads reasoning once, though it may come in several fields.
func (d *chatDecoder) reasoning(delta *chatDelta, data []byte) {
	piece, field := delta.ReasoningContent, "reasoning_content"
	if piece.Value == "" {
		piece, field = delta.Reasoning, "reasoning"
	}
	if piece.Value == "" || piece.IsJSON {
		piece, field = wire.Text{}, ""
		if len(delta.ReasoningDetails) == 0 {
			return
		}
	}
	if len(delta.ReasoningDetails) > 0 || field == "reasoning_content" && delta.Reasoning.Value != "" {
		data = nil
	}
	if described := d.details.add(d.reply, delta.ReasoningDetails); piece.Value == "" {
		piece.Value = described
	}
	d.add(d.thoughtIn(field), piece, data)
}

// thoughtIn returns the part for reasoning that comes in a field.
func (d *chatDecoder) thoughtIn(field string) *wire.Part {
	d.field, d.content.thoughtApart = cmp.Or(d.field, field), true
	if d.thought == nil {
		d.thought = d.reply.Open(llm.ReasoningPart)
		d.thought.Opaque = func() jsontext.Value {
			return wire.EncodeOpaque(catalog.OpenAIChat, chatOpaque{Field: d.field, Details: d.details.merged()})
		}
	}
	return d.thought
}

// A chunkTemplate is the previous chunk without its one piece of text. Many servers
// send chunks that differ only in that text. Comparing such a chunk with the template
// is several times faster than decoding it.
type chunkTemplate struct {
	valid         bool
	part          *wire.Part // where the text goes, or nil for the reply's content
	before, after []byte     // the JSON on either side of the text
}

func (t *chunkTemplate) set(part *wire.Part, before, after []byte) {
	t.valid, t.part = true, part
	t.before = append(t.before[:0], before...)
	t.after = append(t.after[:0], withoutPadding(after)...)
}

// match returns the text of a chunk that differs from the template only in its text.
func (t *chunkTemplate) match(data []byte) (text string, ok bool) {
	rest, sameEnd := bytes.CutSuffix(withoutPadding(data), t.after)
	quoted, sameStart := bytes.CutPrefix(rest, t.before)
	if !t.valid || !sameStart || !sameEnd {
		return "", false
	}
	// A chunk with empty text is decoded in full, since another field may then count instead.
	text, ok = wire.Unquote(quoted)
	return text, ok && text != ""
}

// withoutPadding cuts off a chunk's last member if that is OpenAI's obfuscation, a random
// string that hides the length of the text and differs in every chunk.
func withoutPadding(data []byte) []byte {
	rest, endsInString := bytes.CutSuffix(data, []byte(`"}`))
	rest, isPadding := bytes.CutSuffix(rest[:bytes.LastIndexByte(rest, '"')+1], []byte(`,"obfuscation":"`))
	if endsInString && isPadding {
		return rest
	}
	return data
}
