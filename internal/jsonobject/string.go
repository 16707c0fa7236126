package jsonobject

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/freshet-run/freshet/internal/jsonx"
)

var errBadEscape = errors.New("invalid escape in a string")

// A stringDecoder decodes the content of a JSON string that arrives in pieces.
type stringDecoder struct {
	held string // an escape or a character that the last piece cut
}

// decode returns the characters that the next piece completes. If the string's
// closing quote is in the piece, rest is the text after it.
func (d *stringDecoder) decode(piece string) (decoded, rest string, closed bool, err error) {
	text := d.held + piece
	d.held = ""
	end := 0
	for end < len(text) && text[end] != '"' {
		var size int
		size, err = characterSize(text[end:])
		if size == 0 {
			d.held = text[end:]
			break
		}
		end += size
	}
	if d.held == "" && end < len(text) {
		rest, closed = text[end+1:], true
	}
	decoded = text[:end]
	if strings.Contains(decoded, `\`) || !utf8.ValidString(decoded) {
		decoded = jsonx.Unquote([]byte(`"` + decoded + `"`))
	}
	return decoded, rest, closed, err
}

// characterSize returns the length of the character or escape that text starts
// with, or 0 if it is invalid or more text could add to it.
func characterSize(text string) (int, error) {
	const unicodeSize = len(`\u0000`)
	switch {
	case !utf8.FullRuneInString(text), text == `\`:
		return 0, nil
	case text[0] != '\\':
		_, size := utf8.DecodeRuneInString(text)
		return size, nil
	case strings.IndexByte(`"\/bfnrt`, text[1]) >= 0:
		return 2, nil
	case text[1] != 'u':
		return 0, errBadEscape
	case len(text) < unicodeSize:
		return 0, nil
	}
	unit, err := strconv.ParseUint(text[2:unicodeSize], 16, 16)
	if err != nil {
		return 0, errBadEscape
	}
	// The first half of a surrogate pair waits for the second, so that they are decoded together.
	isFirstHalf, after := 0xD800 <= unit && unit < 0xDC00, text[unicodeSize:]
	mayBeEscape := after == "" || after == `\` || strings.HasPrefix(after, `\u`)
	if isFirstHalf && mayBeEscape && len(after) < unicodeSize {
		return 0, nil
	}
	return unicodeSize, nil
}
