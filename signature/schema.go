package signature

import (
	"math"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// InputSchema returns the JSON Schema of the input object, with its properties
// in the order of the fields.
func (s *Signature) InputSchema() jsontext.Value {
	return Field{Type: Object, Fields: s.Inputs}.schema()
}

// OutputSchema returns the JSON Schema of the object that a model is to write.
// Its properties are the internal fields and then the others, each in their order.
func (s *Signature) OutputSchema() jsontext.Value {
	return Field{Type: Object, Fields: s.jsonOutputs()}.schema()
}

type schema struct {
	Type        string         `json:"type,omitzero"`
	Description string         `json:"description,omitzero"`
	Enum        []string       `json:"enum,omitzero"`
	Format      string         `json:"format,omitzero"`
	Pattern     string         `json:"pattern,omitzero"`
	Minimum     *float64       `json:"minimum,omitzero"`
	Maximum     *float64       `json:"maximum,omitzero"`
	MinLength   *float64       `json:"minLength,omitzero"`
	MaxLength   *float64       `json:"maxLength,omitzero"`
	Items       jsontext.Value `json:"items,omitzero"`
	Properties  jsontext.Value `json:"properties,omitzero"`
	Required    []string       `json:"required,omitzero"`
	Additional  *bool          `json:"additionalProperties,omitzero"`
}

var mediaFields = []Field{
	{Name: "url", Type: String, Optional: true, Description: "Where it is; give this or data"},
	{Name: "data", Type: String, Optional: true, Description: "Its bytes, in base64"},
	{Name: "mimeType", Type: String, Optional: true},
	{Name: "name", Type: String, Optional: true},
}

func (f Field) schema() jsontext.Value {
	s := schema{Type: "string", Description: f.Description}
	if !f.Array {
		notes := append([]string{f.Description, f.PatternHint, f.Language}, f.meanings()...)
		s.Description = sentences(notes)
	}
	members := f.Fields
	switch {
	case f.Array:
		f.Array, f.Description = false, f.Item
		s.Type, s.Items = "array", f.schema()
		members = nil
	case f.Type == String:
		s.Format, s.Pattern = f.Format, f.Pattern
		s.MinLength, s.MaxLength = length(f.Min, math.Ceil), length(f.Max, math.Floor)
	case f.Type == Number:
		s.Type, s.Minimum, s.Maximum = "number", f.Min, f.Max
		if f.Integer {
			s.Type = "integer"
		}
	case f.Type == Boolean, f.Type == Object:
		s.Type = string(f.Type)
	case f.Type == JSON:
		s.Type = ""
	case f.Type == Class:
		s.Enum = f.Options
	case f.Type == URL:
		s.Format = "uri"
	case f.Type == Date:
		s.Format = "date"
	case f.Type == DateTime:
		s.Format = "date-time"
	case f.Type.isRange():
		members = rangeFields(f.Type)
	case f.Type.isMedia():
		members = mediaFields
	}
	if len(members) > 0 {
		var properties jsonobject.Object
		for _, m := range members {
			properties.Add(m.Name, m.schema())
			if !m.Optional {
				s.Required = append(s.Required, m.Name)
			}
		}
		s.Type, s.Properties, s.Additional = "object", properties.JSON(), new(false)
	}
	text, _ := jsonx.Marshal(s) // strings, finite numbers and valid JSON always encode
	return text
}

// length makes a bound the whole, non-negative number that a schema demands.
func length(bound *float64, round func(float64) float64) *float64 {
	if bound == nil {
		return nil
	}
	return new(max(0, round(*bound)))
}

// sentences joins the texts that are not empty.
func sentences(texts []string) string {
	var joined string
	for _, text := range texts {
		switch {
		case text == "" || joined == "":
		case strings.ContainsAny(joined[len(joined)-1:], ".!?"):
			joined += " "
		default:
			joined += ". "
		}
		joined += text
	}
	return joined
}
