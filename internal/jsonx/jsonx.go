// Package jsonx holds the JSON settings that all of Freshet shares.
package jsonx

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Lenient takes text as models, tools and browsers really send it: a stray
// byte or half a surrogate pair becomes U+FFFD instead of failing a run, and
// of two members with one name the last counts.
var Lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// Marshal encodes v with the [Lenient] settings.
func Marshal(v any) ([]byte, error) { return json.Marshal(v, Lenient) }

// Unmarshal decodes data into v with the [Lenient] settings.
func Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v, Lenient) }

// AppendString appends s as a JSON string.
func AppendString(dst []byte, s string) []byte {
	dst, _ = jsontext.AppendQuote(dst, s) // the only error is invalid UTF-8, which it has replaced
	return dst
}

// Unquote returns the text of a JSON string that a decoder has accepted.
func Unquote(quoted jsontext.Value) string {
	text, _ := jsontext.AppendUnquote(nil, quoted) // the only error left is invalid Unicode, which it has replaced
	return string(text)
}
