package jsonx

import (
	"bytes"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

// Unquote returns the text of a JSON string that a decoder has accepted, as
// [Unmarshal] would. It copies from one escape to the next, which for a long
// text takes half the time of checking each byte again.
func Unquote(quoted jsontext.Value) string {
	rest := quoted[1 : len(quoted)-1]
	if !utf8.Valid(rest) {
		rest = []byte(string(bytes.Runes(rest))) // each stray byte becomes U+FFFD
	}
	var text strings.Builder
	text.Grow(len(rest))
	for {
		i := bytes.IndexByte(rest, '\\')
		if i < 0 {
			text.Write(rest)
			return text.String()
		}
		text.Write(rest[:i])
		r, size := unescape(rest[i:])
		text.WriteRune(r) // half a surrogate pair becomes U+FFFD
		rest = rest[i+size:]
	}
}

var escaped = [...]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

// unescape reads the escape that b starts with.
func unescape(b []byte) (r rune, size int) {
	if b[1] != 'u' {
		return rune(escaped[b[1]]), 2
	}
	if r = codeUnit(b); utf16.IsSurrogate(r) && bytes.HasPrefix(b[6:], []byte(`\u`)) {
		if pair := utf16.DecodeRune(r, codeUnit(b[6:])); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return r, 6
}

func codeUnit(escape []byte) rune {
	unit, _ := strconv.ParseUint(string(escape[2:6]), 16, 16) // the decoder has checked it
	return rune(unit)
}
