// Package textcut shortens text between characters, and says that it has.
package textcut

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// noteBytes is the room for the note that stands for what was cut from a text.
const noteBytes = 48

const cutNoteEnd = " more bytes were cut.]"

// End shortens text to about limit bytes, and says so at its end.
func End(text string, limit int) string {
	if len(text) <= max(limit, noteBytes) {
		return text
	}
	kept := Prefix(text, max(limit-noteBytes, 0))
	return fmt.Sprintf("%s\n[Truncated: %d%s", kept, len(text)-len(kept), cutNoteEnd)
}

// Middle is [End], but keeps the end of the text too. People put their question
// after a long paste as often as before it.
func Middle(text string, limit int) string {
	if len(text) <= max(limit, noteBytes) {
		return text
	}
	end := len(text) - max(limit-noteBytes, 0)/4
	for end < len(text) && !utf8.RuneStart(text[end]) {
		end++
	}
	return End(text[:end], limit-len(text[end:])-1) + "\n" + text[end:]
}

// Prefix returns at most n bytes of text, ending between characters.
func Prefix(text string, n int) string {
	for n > 0 && !utf8.RuneStart(text[n]) {
		n--
	}
	return strings.Clone(text[:n])
}

// WasCut reports whether text came from [End] and lost something there.
func WasCut(text string) bool { return strings.HasSuffix(text, cutNoteEnd) }
