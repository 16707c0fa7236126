package openai

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// maxTemperature is the top of the range on both wires.
const maxTemperature = 2

// content is a message's content: a string, which every server takes, unless
// it needs a list of parts.
type content[P any] struct {
	text  string
	parts []P
}

func (c *content[P]) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if c.parts == nil {
		return encoder.WriteToken(jsontext.String(c.text))
	}
	return json.MarshalEncode(encoder, c.parts, jsonx.Lenient)
}

// userContent returns a user's parts as content, converting each if need be.
func userContent[P any](parts []llm.Part, convert func(llm.Part) P) content[P] {
	if len(parts) == 1 && parts[0].Type == llm.TextPart {
		return content[P]{text: parts[0].Text}
	}
	var texts []string
	converted := make([]P, len(parts))
	for i, part := range parts {
		converted[i] = convert(part)
		if part.Type == llm.TextPart {
			texts = append(texts, part.Text)
		}
	}
	if len(texts) == len(parts) {
		return content[P]{text: strings.Join(texts, "\n\n")}
	}
	return content[P]{parts: converted}
}

// A function describes a tool, on both wires.
type function struct {
	Name        string         `json:"name"`
	Description string         `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
}

// A file is a document, on both wires.
type file struct {
	Name string `json:"filename,omitzero"`
	Data string `json:"file_data,omitzero"`
	ID   string `json:"file_id,omitzero"`
}

// fileName returns a name for a PDF's data, which is refused without one.
func fileName(media *llm.Media) string { return cmp.Or(media.Name, "document.pdf") }
