package terminal

import (
	"bufio"
	"cmp"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"
)

const (
	ctrlC      = "\x03"
	pasteStart = "\x1b[200~"
	pasteEnd   = "\x1b[201~"
	// probe is a key that has no effect, except that package term calls repeatOnWide with the
	// line.
	probe = "\x00"
	// filler follows each wide character in the line, since package term takes
	// every character for one column. It is a noncharacter, and is never shown.
	filler = "\ufdd0"
	// maxShownPaste is the longest paste, in bytes, that is shown for editing.
	maxShownPaste = 400
)

// aliases turn what some terminals send into keys that package term knows.
var aliases = map[string]string{
	"\x1b[1~": "\x1b[H", "\x1bOH": "\x1b[H", "\x1b[4~": "\x1b[F", "\x1bOF": "\x1b[F",
	"\x1b[1;5D": "\x1b[1;3D", "\x1b[1;5C": "\x1b[1;3C",
	"\t": " ", "\ufffd": "?",
}

// A keyboard gives package term one key at a time. It adds what that package lacks: telling
// Ctrl-C from Ctrl-D, pastes of several lines, and wide characters.
type keyboard struct {
	in      *bufio.Reader
	last    string   // the key that is being handled
	pending []string // keys that come before any more are read
	pastes  []string // pairs of a label in the line and the text that it stands for
}

func (k *keyboard) Read(p []byte) (int, error) {
	for len(k.pending) == 0 {
		key, err := k.readKey()
		switch {
		case err != nil:
			return 0, err
		case key == ctrlC:
			return 0, ErrInterrupt
		case key == pasteStart:
			if err := k.readPaste(); err != nil {
				return 0, err
			}
		case strings.ContainsFunc(key, unicode.IsControl) && key != "\t":
			k.last = cmp.Or(aliases[key], key)
			k.pending = []string{k.last, probe}
		default:
			k.insert(key)
		}
	}
	n := copy(p, k.pending[0])
	k.pending = k.pending[1:]
	return n, nil
}

// readKey reads a character or an escape sequence.
func (k *keyboard) readKey() (string, error) {
	r, _, err := k.in.ReadRune()
	if err != nil || r != '\x1b' {
		return string(r), err
	}
	if next, err := k.in.Peek(1); err != nil || next[0] != '[' && next[0] != 'O' {
		return "", err // Escape by itself does nothing
	}
	for key := "\x1b"; len(key) < 32; {
		b, err := k.in.ReadByte()
		key += string(b)
		if err != nil || len(key) > 2 && b >= '@' {
			return key, err
		}
	}
	return "", nil
}

// readPaste inserts a short paste as it is, and a label for any other.
func (k *keyboard) readPaste() error {
	var pasted strings.Builder
	for !strings.HasSuffix(pasted.String(), pasteEnd) {
		part, err := k.in.ReadString('~')
		if err != nil {
			return err
		}
		pasted.WriteString(part)
	}
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimSuffix(pasted.String(), pasteEnd))
	if len(text) <= maxShownPaste && !strings.ContainsFunc(text, unicode.IsControl) {
		k.insert(text)
		return nil
	}
	size := fmt.Sprintf("%d characters", utf8.RuneCountInString(text))
	if lines := strings.Count(strings.TrimSpace(text), "\n") + 1; lines > 1 {
		size = fmt.Sprintf("%d lines", lines)
	}
	label := fmt.Sprintf("[paste %d: %s]", len(k.pastes)/2+1, size)
	k.pastes = append(k.pastes, label, text)
	k.insert(label)
	return nil
}

func (k *keyboard) insert(text string) {
	for _, r := range text {
		key := cmp.Or(aliases[string(r)], string(r))
		if isWide(r) {
			key += filler
		}
		k.pending = append(k.pending, key)
	}
}

// repeatOnWide repeats a key that has moved over or erased half of a wide character.
func (k *keyboard) repeatOnWide(line string, pos int, key rune) (string, int, bool) {
	before, _ := utf8.DecodeLastRuneInString(line[:pos])
	if string(key) == probe && (isWide(before) || strings.HasPrefix(line[pos:], filler)) {
		k.pending = append(k.pending, k.last)
	}
	return "", 0, false
}

// expand returns the text that a line stands for.
func (k *keyboard) expand(line string) string {
	return strings.NewReplacer(k.pastes...).Replace(strings.ReplaceAll(line, filler, ""))
}

func isWide(r rune) bool {
	kind := width.LookupRune(r).Kind()
	return kind == width.EastAsianWide || kind == width.EastAsianFullwidth
}
