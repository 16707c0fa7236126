package jsonobject

import (
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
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
	if text[0] == '\\' {
		return escapeSize(text)
	}
	if !utf8.FullRuneInString(text) {
		return 0, nil
	}
	_, size := utf8.DecodeRuneInString(text)
	return size, nil
}

const unicodeEscapeSize = len(`\u0000`)

// escapeSize takes a surrogate pair as one escape.
func escapeSize(text string) (int, error) {
	unit, size, err := readEscape(text)
	if size == 0 || !utf16.IsSurrogate(unit) {
		return size, err
	}
	after := text[size:]
	if after == "" {
		return 0, nil
	}
	if after[0] != '\\' {
		return size, nil
	}
	second, secondSize, err := readEscape(after)
	switch {
	case secondSize == 0:
		return 0, err
	case utf16.DecodeRune(unit, second) == utf8.RuneError:
		return size, nil
	}
	return size + secondSize, nil
}

// readEscape returns the length of the escape that text starts with, or 0 if it
// is not whole. For a \u escape it also returns the UTF-16 code unit.
func readEscape(text string) (unit rune, size int, err error) {
	switch {
	case len(text) < 2:
		return 0, 0, nil
	case strings.IndexByte(`"\/bfnrt`, text[1]) >= 0:
		return 0, 2, nil
	case text[1] != 'u':
		return 0, 0, errBadEscape
	case len(text) < unicodeEscapeSize:
		return 0, 0, nil
	}
	n, err := strconv.ParseUint(text[2:unicodeEscapeSize], 16, 16)
	if err != nil {
		return 0, 0, errBadEscape
	}
	return rune(n), unicodeEscapeSize, nil
}
