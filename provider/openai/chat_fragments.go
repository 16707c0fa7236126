package openai

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

type callFragment struct {
	Index    wire.Text `json:"index"`
	ID       wire.Text `json:"id"`
	Function struct {
		Name      string    `json:"name"`
		Arguments wire.Text `json:"arguments"`
	} `json:"function"`
	ExtraContent jsontext.Value `json:"extra_content"`
}

// chatCalls finds the call that a fragment belongs to. The index should say
// which, but some servers leave it out, or give all calls the same index or the same id.
type chatCalls struct {
	byIndex, byID map[string]*wire.Part
	latest        *wire.Part
}

// find returns the call that a fragment continues, or nil if it starts one.
func (c *chatCalls) find(f *callFragment) *wire.Part {
	index, id, name := f.Index.Value, f.ID.Value, f.Function.Name
	call, known := c.byIndex[index], c.byID[id]
	if index == "" {
		call = c.latest
	}
	switch {
	case call == nil && name != "":
		return nil
	case call == nil && id == "" && c.latest != nil && c.latest.Name != "" && !isWhole(c.latest):
		return c.latest // this server's index counts fragments, not calls
	case call == nil || known != nil && call.ID != id:
		return known
	case name == "" || call.Name == "":
		return call
	case id != "" && call.ID != "" && id != call.ID, name != call.Name && id == "":
		return nil
	case id == "" && call.Fallback != "" && call.Text() == "" && f.Function.Arguments.Value != "",
		strings.HasPrefix(f.Function.Arguments.Value, "{") && isWhole(call) && (id == "" || f.Function.Arguments.Value != call.Text()):
		return nil // the same tool again, with nothing else to tell the calls apart
	}
	return call
}

// isWhole reports whether a call's arguments are a finished object.
func isWhole(call *wire.Part) bool {
	text := strings.TrimSpace(call.Text())
	return strings.HasSuffix(text, "}") && jsontext.Value(text).IsValid(jsonx.Lenient)
}

func (d *chatDecoder) call(f *callFragment, data []byte) {
	calls, arguments := &d.calls, f.Function.Arguments
	if calls.byIndex == nil {
		calls.byIndex, calls.byID = map[string]*wire.Part{}, map[string]*wire.Part{}
	}
	call := calls.find(f)
	if call == nil {
		call = d.reply.Open(llm.CallPart)
	}
	calls.latest = call
	if calls.byIndex[f.Index.Value] != call {
		calls.byIndex[f.Index.Value] = call
		d.reply.CountBytes(wire.EntryBytes + len(f.Index.Value))
	}
	if f.ID.Value != "" && call.ID == "" {
		calls.byID[f.ID.Value] = call
	}
	if f.Function.Name != "" {
		d.content.flush() // beside a proper call, content is never a call
	}
	d.reply.Identify(call, f.ID.Value, f.Function.Name)
	if wire.Present(f.ExtraContent) {
		call.Opaque = d.reply.FixedOpaque(catalog.OpenAIChat, chatOpaque{ExtraContent: f.ExtraContent})
	}
	if arguments.Value == "{}" && call.Name != "" && call.Text() == "" {
		call.Fallback, arguments.Value = "{}", ""
	}
	if f.Function.Name != "" && arguments.Value == call.Text() && isWhole(call) {
		arguments.Value = "" // the server is repeating the finished call
	}
	if f.Function.Name != "" || f.ID.Value != "" || f.ExtraContent != nil {
		data = nil // a chunk like this one must be decoded in full, as it may start a call
	}
	d.add(call, arguments, data)
}

// A reasoningDetail is how OpenRouter carries the signed or encrypted
// reasoning of the model behind it.
type reasoningDetail struct {
	Type      string  `json:"type"`
	Index     *int    `json:"index,omitzero"`
	ID        string  `json:"id,omitzero"`
	Format    string  `json:"format,omitzero"`
	Text      *string `json:"text,omitzero"`
	Summary   *string `json:"summary,omitzero"`
	Signature string  `json:"signature,omitzero"`
	Data      string  `json:"data,omitzero"`
}

// reasoningDetails joins the fragments in which details are streamed.
type reasoningDetails struct {
	list  []reasoningDetail
	texts []*strings.Builder
}

// add takes in fragments and returns their readable text.
func (r *reasoningDetails) add(reply *wire.Reply, fragments []reasoningDetail) (readable string) {
	for _, f := range fragments {
		if !r.continues(&f) {
			r.list, r.texts = append(r.list, f), append(r.texts, new(strings.Builder))
			reply.CountBytes(wire.EntryBytes)
		}
		detail := &r.list[len(r.list)-1]
		detail.ID, detail.Format = cmp.Or(detail.ID, f.ID), cmp.Or(detail.Format, f.Format)
		detail.Signature = cmp.Or(f.Signature, detail.Signature)
		text := *cmp.Or(f.Text, f.Summary, new(""))
		r.texts[len(r.list)-1].WriteString(text)
		reply.CountBytes(len(text) + len(f.ID) + len(f.Signature) + len(f.Data))
		readable += text
	}
	return readable
}

func (r *reasoningDetails) continues(f *reasoningDetail) bool {
	if len(r.list) == 0 || f.Data != "" {
		return false
	}
	last := &r.list[len(r.list)-1]
	sameIndex := last.Index == nil || f.Index == nil || *last.Index == *f.Index
	return last.Type == f.Type && sameIndex && (last.Signature == "" || f.Signature == last.Signature)
}

func (r *reasoningDetails) merged() []reasoningDetail {
	for i := range r.list {
		switch detail, text := &r.list[i], r.texts[i].String(); {
		case detail.Type == "reasoning.summary":
			detail.Summary = &text
		case detail.Data == "":
			detail.Text = &text
		}
	}
	return r.list
}
