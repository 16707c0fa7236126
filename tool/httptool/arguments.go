package httptool

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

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

// An argument keeps the JSON that the model wrote, so that no number is rounded.
type argument struct {
	name  string
	value jsontext.Value
}

type arguments []argument

// parseArguments refuses a repeated name at any depth: the server might read
// the one that was not checked.
func (s schema) parseArguments(object jsontext.Value) (arguments, error) {
	if len(object) == 0 {
		return nil, nil
	}
	in := jsontext.NewDecoder(bytes.NewBuffer(object), jsontext.AllowInvalidUTF8(true))
	if open, _ := in.ReadToken(); open.Kind() != '{' {
		return nil, errors.New("the arguments must be a JSON object")
	}
	var args arguments
	for in.PeekKind() != '}' {
		token, err := in.ReadToken()
		var arg argument
		if err == nil {
			arg.name = token.String()
			arg.value, err = in.ReadValue()
		}
		if err != nil {
			return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
		}
		arg.value = arg.value.Clone()
		if s[arg.name] && arg.value.Kind() == '0' {
			if digits, ok := number.Whole(string(arg.value)); ok {
				arg.value = jsontext.Value(digits)
			}
		}
		args = append(args, arg)
	}
	return args, nil
}

// texts returns the named argument as text: nothing if it is absent or null,
// and one text for each item of an array.
func (args arguments) texts(name string) []string {
	for _, arg := range args {
		if arg.name == name {
			return arg.texts()
		}
	}
	return nil
}

func (arg argument) texts() []string {
	items := []jsontext.Value{arg.value}
	if arg.value.Kind() == '[' {
		items = nil
		_ = jsonx.Unmarshal(arg.value, &items) // it has been parsed once
	}
	var texts []string
	for _, item := range items {
		switch item.Kind() {
		case 'n':
		case '"':
			text, _ := jsontext.AppendUnquote(nil, item) // the only error is invalid UTF-8, which it has replaced
			texts = append(texts, string(text))
		default:
			texts = append(texts, string(item))
		}
	}
	return texts
}

func (args arguments) without(names []string) arguments {
	if len(names) == 0 {
		return args
	}
	return slices.DeleteFunc(slices.Clone(args), func(arg argument) bool { return slices.Contains(names, arg.name) })
}

func (args arguments) form() string {
	var pairs []string
	for _, arg := range args {
		for _, text := range arg.texts() {
			pairs = append(pairs, escape(arg.name)+"="+escape(text))
		}
	}
	return strings.Join(pairs, "&")
}

func (args arguments) json() []byte {
	object := append(make([]byte, 0, 128), '{')
	for i, arg := range args {
		if i > 0 {
			object = append(object, ',')
		}
		object = append(append(jsonx.AppendString(object, arg.name), ':'), arg.value...)
	}
	return append(object, '}')
}

// escape leaves only characters that mean nothing anywhere in a URL.
func escape(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }
