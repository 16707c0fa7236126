package wire

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// Text is a field that should be a JSON string, though some servers put an
// object, a list or a number there. Null is the zero Text.
type Text struct {
	Value  string // the string, or else the JSON
	IsJSON bool
	// Start and End are where the field's value lies in the event.
	Start, End int
}

// UnmarshalJSONFrom implements json.UnmarshalerFrom.
func (t *Text) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	raw, err := decoder.ReadValue()
	if err != nil || raw.Kind() == 'n' {
		*t = Text{}
		return err
	}
	end := int(decoder.InputOffset())
	*t = Text{Start: end - len(raw), End: end, IsJSON: raw.Kind() != '"'}
	if t.IsJSON {
		t.Value = string(raw)
	} else {
		t.Value, _ = Unquote(raw) // the decoder has checked the syntax, and bad Unicode is replaced
	}
	return nil
}

// Unquote returns the text of raw, and whether raw is exactly one valid JSON
// string.
func Unquote(raw []byte) (string, bool) {
	var scratch [128]byte
	text, err := jsontext.AppendUnquote(scratch[:0], raw)
	return string(text), err == nil
}

// Present reports whether an event's error field holds an error. Servers that
// always send the field leave it null or empty.
func Present(field jsontext.Value) bool {
	switch string(bytes.TrimSpace(field)) {
	case "", "null", "{}", `""`, "false":
		return false
	}
	return true
}

// EncodeOpaque returns v as a part's opaque data, under the wire's name. The name is
// needed because a provider's wire can be reconfigured while its threads are in use.
func EncodeOpaque(wire string, v any) jsontext.Value {
	opaque, _ := jsonx.Marshal(map[string]any{wire: v}) // v was decoded from JSON
	return opaque
}

// DecodeOpaque returns what [EncodeOpaque] put in a part, if it may be sent to this model.
func DecodeOpaque[T any](req *FittedRequest, message *llm.Message, part *llm.Part) (v T, ok bool) {
	if len(part.Opaque) == 0 || !req.Wrote(message) || !req.Allows(earlierReasoning) {
		return v, false
	}
	var opaque map[string]T
	if jsonx.Unmarshal(part.Opaque, &opaque) != nil {
		return v, false
	}
	v, ok = opaque[req.model.format.Name]
	return v, ok
}
