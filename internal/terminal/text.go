// Package terminal shows runs to a person at a terminal, and reads what they type.
package terminal

import (
	"io"
	"os"
	"strings"
	"unicode"

	"golang.org/x/term"
)

// Clean keeps text from acting on a terminal: control characters other than
// newline and tab become visible symbols.
func Clean(text string) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == '\n' || r == '\t' || !unicode.IsControl(r):
			return r
		case r == '\r':
			return -1
		case r < ' ':
			return '␀' + r
		}
		return unicode.ReplacementChar
	}, text)
}

// Line returns text as one clean line of at most width characters.
func Line(text string, width int) string {
	text = strings.Join(strings.Fields(Clean(text[:min(len(text), 8*width)])), " ")
	if runes := []rune(text); len(runes) > width {
		return string(runes[:width-1]) + "…"
	}
	return text
}

// Is reports whether a reader or writer is a terminal.
func Is(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// usesColour reports whether w should get colour.
func usesColour(w io.Writer) bool {
	return Is(w) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// The codes of the two styles.
const bold, faint = "1", "2"

// Faint returns text as w should get it when it is not the answer.
func Faint(w io.Writer, text string) string { return styled(usesColour(w), faint, text) }

// Bold returns text as w should get it to stand out.
func Bold(w io.Writer, text string) string { return styled(usesColour(w), bold, text) }

func styled(colours bool, code, text string) string {
	if !colours {
		return text
	}
	return "\x1b[" + code + "m" + text + "\x1b[0m"
}
