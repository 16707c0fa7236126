package anthropic

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

type event struct {
	Type         string         `json:"type"`
	Index        int            `json:"index"`
	Delta        piece          `json:"delta"`
	ContentBlock *piece         `json:"content_block"`
	Message      *turn          `json:"message"`
	Usage        *usage         `json:"usage"`
	Error        jsontext.Value `json:"error"`
}

// A piece is the start of a block, a delta of one, or a delta of the message.
type piece struct {
	Type        string `json:"type"`
	Text        string `json:"text"`
	Thinking    string `json:"thinking"`
	PartialJSON string `json:"partial_json"`
	thought
	ID    string    `json:"id"`
	Name  string    `json:"name"`
	Input wire.Text `json:"input"`
	ending
}

// An ending says why a turn stopped. Only a refusal has details.
type ending struct {
	StopReason  string `json:"stop_reason"`
	StopDetails struct {
		Category    string `json:"category"`
		Explanation string `json:"explanation"`
	} `json:"stop_details"`
}

type turn struct {
	Content []piece `json:"content"`
	Usage   *usage  `json:"usage"`
	ending
}

type usage struct {
	Input      int `json:"input_tokens"`
	Output     int `json:"output_tokens"`
	CacheRead  int `json:"cache_read_input_tokens"`
	CacheWrite int `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking int `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

// An openBlock is a block that is being streamed. Its Part is nil if it is of
// a kind that only the provider acts on.
type openBlock struct {
	*wire.Part
	signature []byte
}

type decoder struct {
	reply  *wire.Reply
	event  event
	blocks map[int]*openBlock
	usage  usage
	ending ending
}

func newDecoder(reply *wire.Reply) func([]byte) error {
	return (&decoder{reply: reply, blocks: map[int]*openBlock{}}).decode
}

func (d *decoder) decode(data []byte) error {
	d.event = event{}
	e := &d.event
	if err := jsonx.Unmarshal(data, e); err != nil {
		return err
	}
	switch e.Type {
	case "content_block_delta":
		d.delta(e.Index, &e.Delta)
	case "content_block_start":
		if e.ContentBlock != nil {
			d.start(e.Index, e.ContentBlock)
		}
	case "content_block_stop":
		d.stop(e.Index)
	case "message_start":
		d.turn(cmp.Or(e.Message, &turn{}))
	case "message_delta":
		d.count(e.Usage)
		d.ending = cmp.Or(e.Delta.ending, d.ending)
	case "message_stop":
		return d.end()
	case "message": // from a server that does not stream
		var whole turn
		if err := jsonx.Unmarshal(data, &whole); err != nil {
			return err
		}
		d.turn(&whole)
		return d.end()
	default:
		if e.Type == "error" || wire.Present(e.Error) {
			return wire.Reported(data)
		}
	}
	return nil
}

func (d *decoder) turn(t *turn) {
	d.count(t.Usage)
	d.ending = t.ending
	for i := range t.Content {
		d.start(i, &t.Content[i])
		d.stop(i)
	}
}

func (d *decoder) start(index int, p *piece) {
	d.stop(index)
	b := &openBlock{}
	d.blocks[index] = b
	switch p.Type {
	case "text":
		b.Part = d.reply.Open(llm.TextPart)
	case "thinking":
		b.Part = d.reply.Open(llm.ReasoningPart)
	case "redacted_thinking":
		d.reply.Open(llm.ReasoningPart).Opaque = d.reply.FixedOpaque(catalog.Anthropic, thought{Data: p.Data})
	case "tool_use":
		b.Part = d.reply.Open(llm.CallPart)
		b.Fallback = p.Input.Value
		d.reply.Identify(b.Part, p.ID, p.Name)
	}
	d.reply.CountBytes(len(p.Input.Value) + wire.EntryBytes)
	d.delta(index, p)
}

func (d *decoder) delta(index int, p *piece) {
	b := d.blocks[index]
	switch {
	case b == nil && p.Text != "": // some compatible servers start no block
		d.reply.Append(d.reply.Current(llm.TextPart), p.Text)
	case b == nil && p.Thinking != "":
		d.reply.Append(d.reply.Current(llm.ReasoningPart), p.Thinking)
	case b != nil && b.Part != nil:
		d.reply.Append(b.Part, cmp.Or(p.Text, p.Thinking, p.PartialJSON))
		b.signature = append(b.signature, p.Signature...)
		d.reply.CountBytes(len(p.Signature))
	}
}

func (d *decoder) stop(index int) {
	b := d.blocks[index]
	delete(d.blocks, index)
	if b != nil && len(b.signature) > 0 {
		b.Opaque = d.reply.FixedOpaque(catalog.Anthropic, thought{Signature: string(b.signature)})
	}
}

// count updates the usage with the counts that an event has, and keeps the others.
func (d *decoder) count(u *usage) {
	if u == nil {
		return
	}
	old := d.usage
	d.usage = usage{
		Input: cmp.Or(u.Input, old.Input), Output: cmp.Or(u.Output, old.Output),
		CacheRead: cmp.Or(u.CacheRead, old.CacheRead), CacheWrite: cmp.Or(u.CacheWrite, old.CacheWrite),
	}
	d.reply.Usage = llm.Usage{
		InputTokens:      d.usage.Input + d.usage.CacheRead + d.usage.CacheWrite,
		OutputTokens:     d.usage.Output,
		ReasoningTokens:  u.Details.Thinking,
		CacheReadTokens:  d.usage.CacheRead,
		CacheWriteTokens: d.usage.CacheWrite,
	}
}

func (d *decoder) end() error {
	for index := range d.blocks {
		d.stop(index)
	}
	switch d.ending.StopReason {
	case "max_tokens", "model_context_window_exceeded":
		d.reply.Finish = llm.FinishLength
	case "refusal":
		d.reply.Finish = llm.FinishContentFilter
		details := d.ending.StopDetails
		if reason := strings.Trim(details.Category+": "+details.Explanation, ": "); reason != "" {
			d.reply.Request.Notice("the provider's reason for refusing: %.1000q", reason)
		}
	case "pause_turn": // only the provider's own tools cause this, and Freshet never asks for them
		d.reply.Unfinished(d.ending.StopReason)
	case "schema_enforcement_failed":
		return wire.Retryable("the model's reply did not fit its schema")
	default:
		d.reply.Finish = llm.FinishStop
	}
	d.reply.End()
	return nil
}
