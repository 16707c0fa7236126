// Package jsonx holds the JSON settings that all of Freshet shares.
package jsonx

import (
	"encoding/binary"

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
	if isPlain(s) {
		return append(append(append(dst, '"'), s...), '"')
	}
	dst, _ = jsontext.AppendQuote(dst, s) // the only error is invalid UTF-8, which it has replaced
	return dst
}

// isPlain reports whether s is ASCII of eight bytes or more that needs no
// escapes, as are the ids that go with every token. It takes eight at a time.
func isPlain(s string) bool {
	const ones = 0x0101010101010101
	for i := 0; i < len(s) && len(s) >= 8; i += 8 {
		w := binary.LittleEndian.Uint64([]byte(s[min(i, len(s)-8):][:8]))
		// A byte's top bit is set, or a subtraction borrows, only if one is not plain.
		if (w|(w-ones*' ')|((w^ones*'"')-ones)|((w^ones*'\\')-ones))&(ones*0x80) != 0 {
			return false
		}
	}
	return len(s) >= 8
}
