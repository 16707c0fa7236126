package gemini

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

type chunk struct {
	Candidates     []candidate `json:"candidates"`
	Usage          usage       `json:"usageMetadata"`
	PromptFeedback struct {
		BlockReason string `json:"blockReason"`
	} `json:"promptFeedback"`
	Error jsontext.Value `json:"error"`
}

type candidate struct {
	Content struct {
		Parts []piece `json:"parts"`
	} `json:"content"`
	FinishReason  string `json:"finishReason"`
	FinishMessage string `json:"finishMessage"`
}

type piece struct {
	Text         string `json:"text"`
	Thought      bool   `json:"thought"`
	Signature    string `json:"thoughtSignature"`
	FunctionCall *struct {
		functionCall
		WillContinue bool `json:"willContinue"`
	} `json:"functionCall"`
}

// errInPieces keeps a tool from running without its arguments. Only a gateway
// could have asked for them in this form.
var errInPieces = wire.Retryable("a call's arguments came in pieces; turn streamFunctionCallArguments off at the gateway")

type usage struct {
	Prompt     int `json:"promptTokenCount"`
	Candidates int `json:"candidatesTokenCount"`
	Thoughts   int `json:"thoughtsTokenCount"`
	Cached     int `json:"cachedContentTokenCount"`
}

type decoder struct {
	reply *wire.Reply
	chunk chunk // reused, to save allocations
}

func newDecoder(reply *wire.Reply) func([]byte) error { return (&decoder{reply: reply}).decode }

func (d *decoder) decode(data []byte) error {
	d.chunk = chunk{Candidates: d.chunk.Candidates[:0]}
	c := &d.chunk
	if err := jsonx.Unmarshal(data, c); err != nil {
		return err
	}
	if u := c.Usage; u != (usage{}) {
		d.reply.Usage = llm.Usage{
			InputTokens: u.Prompt, OutputTokens: u.Candidates + u.Thoughts, ReasoningTokens: u.Thoughts, CacheReadTokens: u.Cached,
		}
	}
	if wire.Present(c.Error) {
		return wire.Reported(data)
	}
	if reason := c.PromptFeedback.BlockReason; reason != "" && !strings.HasSuffix(reason, "_UNSPECIFIED") {
		d.reply.Finish = llm.FinishContentFilter
	}
	for i := range c.Candidates {
		for j := range c.Candidates[i].Content.Parts {
			p := &c.Candidates[i].Content.Parts[j]
			if p.FunctionCall != nil && p.FunctionCall.WillContinue {
				return errInPieces
			}
			d.piece(p)
		}
		if err := d.finish(&c.Candidates[i]); err != nil {
			return err
		}
	}
	return nil
}

func (d *decoder) piece(p *piece) {
	kind := llm.TextPart
	if p.Thought {
		kind = llm.ReasoningPart
	}
	var into *wire.Part
	switch call := p.FunctionCall; {
	case call != nil:
		into = d.reply.Open(llm.CallPart)
		d.reply.Identify(into, call.ID, call.Name)
		if call.Args.Kind() != 'n' {
			d.reply.Append(into, string(call.Args))
		}
	case p.Signature != "": // a signature must be sent back with exactly the text that it came with
		into = d.reply.Open(kind)
		d.reply.Append(into, p.Text)
	case p.Text != "":
		d.reply.Append(d.reply.Current(kind), p.Text)
	}
	if p.Signature != "" {
		into.Opaque = d.reply.FixedOpaque(catalog.Gemini, p.Signature)
	}
}

func (d *decoder) finish(c *candidate) error {
	switch reason := strings.TrimPrefix(c.FinishReason, "IMAGE_"); reason {
	case "", "FINISH_REASON_UNSPECIFIED":
	case "STOP":
		d.reply.Finish = llm.FinishStop
	case "MAX_TOKENS":
		d.reply.Finish = llm.FinishLength
	case "SAFETY", "RECITATION", "BLOCKLIST", "PROHIBITED_CONTENT", "SPII", "LANGUAGE", "MODEL_ARMOR":
		d.reply.Finish = llm.FinishContentFilter
	case "CONTINUATION":
		d.reply.Unfinished(reason)
	default:
		return wire.Retryable("the provider gave up on the reply: " + c.FinishReason + " " + c.FinishMessage)
	}
	return nil
}
