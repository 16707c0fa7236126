// Package charset turns bytes into UTF-8 text. The encoding is the one that a
// byte order mark or a declared charset names, and otherwise UTF-8. It is never
// guessed.
package charset

import (
	"bytes"
	"fmt"
	"mime"
	"regexp"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode returns data as UTF-8 without a byte order mark. contentType may be
// empty, and the result may share memory with data.
//
// If data is not text in its encoding, the error gives the place and the cause.
// The result is then still usable: it has U+FFFD for what could not be read.
func Decode(data []byte, contentType string) ([]byte, error) {
	text := bytes.TrimPrefix(data, []byte("\uFEFF"))
	decoder := declaredDecoder(data, contentType)
	if decoder != transform.Nop || !utf8.Valid(text) { // valid UTF-8 needs no copy
		text, _, _ = transform.Bytes(unicode.BOMOverride(decoder), data) // decoders replace what they cannot read
	}
	if err := check(text, 1); err != nil {
		return bytes.ToValidUTF8(text, []byte("\uFFFD")), err
	}
	return text, nil
}

// markupDeclaration matches the ways in which XML and HTML name their own charset.
var markupDeclaration = regexp.MustCompile(`(?i)(?:^<\?xml\s[^>]*encoding|<meta\s[^>]*charset)\s*=\s*["']?([\w-]+)`)

// declaredDecoder returns the decoder of the declared charset. It returns
// transform.Nop for UTF-8 and for a charset that is missing or unknown.
func declaredDecoder(data []byte, contentType string) transform.Transformer {
	mediaType, params, _ := mime.ParseMediaType(contentType) // a malformed type declares nothing
	name := params["charset"]
	if name == "" && (strings.HasSuffix(mediaType, "html") || strings.HasSuffix(mediaType, "xml")) {
		// A declaration that can be read as ASCII is not in UTF-16, whatever it says.
		match := markupDeclaration.FindSubmatch(data[:min(len(data), 1024)])
		if match != nil && !bytes.EqualFold(match[1], []byte("utf-16")) {
			name = string(match[1])
		}
	}
	declared, err := htmlindex.Get(name)
	if err != nil || declared == unicode.UTF8 || declared == encoding.Replacement {
		return transform.Nop
	}
	return declared.NewDecoder()
}

// check refuses invalid UTF-8, and the NUL bytes that UTF-16 has when it is read
// as UTF-8. firstLine is the number of the line with which text begins.
func check(text []byte, firstLine int) error {
	if utf8.Valid(text) && bytes.IndexByte(text, 0) < 0 {
		return nil
	}
	offset := 0
	for {
		r, size := utf8.DecodeRune(text[offset:])
		if r == 0 || r == utf8.RuneError && size == 1 {
			break
		}
		offset += size
	}
	cause := fmt.Sprintf("the byte 0x%02X", text[offset])
	if text[offset] == 0 {
		cause = "a NUL byte, as in binary data or UTF-16 without a byte order mark"
	}
	line, column := Position(text, offset)
	return fmt.Errorf("not UTF-8 text: line %d, column %d has %s", firstLine-1+line, column, cause)
}

// Position returns the line and the column, both from 1, of an offset in text.
func Position(text []byte, offset int) (line, column int) {
	before := text[:min(offset, len(text))]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[lineStart:]) + 1
}
