package httptool

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool/internal/number"
)

// A schema is what a request needs to know of a tool's Parameters: the
// properties that it declares, and of each whether it is an integer.
type schema map[string]bool

func readSchema(parameters jsontext.Value) schema {
	var doc struct {
		Properties map[string]any `json:"properties"`
	}
	_ = jsonx.Unmarshal(parameters, &doc) // it is valid, or absent
	declared := schema{}
	for name, property := range doc.Properties {
		keywords, _ := property.(map[string]any)
		types, _ := keywords["type"].([]any)
		declared[name] = keywords["type"] == "integer" || slices.Contains(types, "integer")
	}
	return declared
}

func (s schema) declares(name string) bool {
	_, ok := s[name]
	return ok
}

// parseArguments keeps the JSON that the model wrote, so that no number is
// rounded. It refuses a repeated name at any depth, because the server might
// read the one that was not checked.
func (s schema) parseArguments(text jsontext.Value) (jsonobject.Object, error) {
	if len(text) == 0 {
		return nil, nil
	}
	if text.Kind() != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	args, err := jsonobject.Parse(text, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	for i, arg := range args {
		if s[arg.Name] && arg.Value.Kind() == '0' {
			if digits, ok := number.Whole(string(arg.Value)); ok {
				args[i].Value = jsontext.Value(digits)
			}
		}
	}
	return args, nil
}

// argumentTexts returns the texts of the named argument, or nil if it is absent.
func argumentTexts(args jsonobject.Object, name string) []string {
	for _, arg := range args {
		if arg.Name == name {
			return textsOf(arg.Value)
		}
	}
	return nil
}

// textsOf returns a value as text: nothing for null, and one text for each item of an array.
func textsOf(value jsontext.Value) (texts []string) {
	items := []jsontext.Value{value}
	if value.Kind() == '[' {
		items = nil
		_ = jsonx.Unmarshal(value, &items) // it has been parsed once
	}
	for _, item := range items {
		switch item.Kind() {
		case 'n':
		case '"':
			texts = append(texts, jsonx.Unquote(item))
		default:
			texts = append(texts, string(item))
		}
	}
	return texts
}

// encodeForm writes arguments as a query or a form's body.
func encodeForm(args jsonobject.Object) string {
	var pairs []string
	for _, arg := range args {
		for _, text := range textsOf(arg.Value) {
			pairs = append(pairs, escape(arg.Name)+"="+escape(text))
		}
	}
	return strings.Join(pairs, "&")
}

// escape leaves only characters that mean nothing anywhere in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
