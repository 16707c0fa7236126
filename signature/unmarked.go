package signature

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const quotedItem = `"(?:[^"\\\n]|\\.)*"|“[^“”\n]*”|` + "`[^`\n]+`"

var (
	quotedItems = regexp.MustCompile(quotedItem)
	quotedList  = regexp.MustCompile(`^(?:` + quotedItem + `)(?:,\s*(?:` + quotedItem + `))+\.?$`)
	quotedOne   = regexp.MustCompile(`^(?:` + quotedItem + `)$`)
	thousands   = regexp.MustCompile(`\d,\d{3}\b`)
	curlyQuoted = regexp.MustCompile(`^“[^“”]*”$`)
	// dressedArray is an array in emphasis, or after words that lead up to it.
	dressedArray = regexp.MustCompile(`(?s)^(?:[^\[{\n]*:\s+)?[*` + "`" + `]*(\[.*\])[*` + "`" + `]*\.?$`)
)

// addUnmarked takes a list that began with neither a bracket nor a bullet.
func (l *listSink) addUnmarked(text string) {
	typ := l.slot.Type
	switch items, ok := l.findArray(text); {
	case ok:
		for _, item := range items {
			l.addJSON(item)
		}
	case (typ.isJSON() || typ.isRange()) && strings.HasPrefix(text, "{"):
		l.addValues(text)
	case quotedList.MatchString(text):
		for _, item := range quotedItems.FindAllString(text, -1) {
			l.add(strings.Trim(item, "`"))
		}
	case typ == String && !strings.Contains(text, "\n") && strings.Contains(text, ", ") && !quotedOne.MatchString(text):
		l.malformed() // "red, green" is two items, and "Paris, France" one
	default:
		for line := range strings.Lines(withoutRemark(text)) {
			if typ == Number && !strings.Contains(line, ", ") && thousands.MatchString(line) {
				l.malformed()
			}
			for _, item := range l.split(line) {
				l.add(item)
			}
		}
	}
}

// findArray returns the items of a JSON array that the text only dresses up, or
// puts in an object under the field's name.
func (l *listSink) findArray(text string) (items []jsontext.Value, ok bool) {
	var array jsontext.Value
	if m := dressedArray.FindStringSubmatch(text); m != nil {
		array = jsontext.Value(m[1])
	} else if members, _ := membersOf(jsontext.Value(text)); len(members) == 1 && !named(l.slot.Fields, l.slot.Name) {
		respell(members, []Field{*l.slot.Field})
		array = members[l.slot.Name]
	}
	ok = array.Kind() == '[' && jsonx.Unmarshal(array, &items) == nil
	return items, ok
}

// addValues takes JSON values that follow each other.
func (l *listSink) addValues(text string) {
	for d := jsontext.NewDecoder(strings.NewReader(text), jsonx.Lenient); d.InputOffset() < int64(len(text)); {
		item, err := d.ReadValue()
		if err != nil {
			l.malformed()
			return
		}
		l.addJSON(item)
	}
}

// withoutRemark drops a sentence that stands apart after a block of items that
// are no sentences.
func withoutRemark(text string) string {
	block, rest, found := strings.Cut(text, "\n\n")
	isSentence := func(s string) bool { return strings.TrimRight(s, ".!?。") != s }
	if found && strings.Contains(block, "\n") && !isSentence(block) && isSentence(rest) && !strings.Contains(rest, "\n") {
		return block
	}
	return text
}

// split parts a line at its commas, for the types whose items are too short to
// hold a pause. The commas of "1,200, 3,400" and "January 2, 2027" are kept.
func (l *listSink) split(line string) []string {
	switch l.slot.Type {
	case Number:
		if strings.Contains(line, ", ") {
			return strings.Split(strings.TrimRight(line, ", \n"), ", ")
		}
	case Date:
		if _, isOne := readTime(Date, bare(line)); isOne {
			return []string{line}
		}
	case Boolean, Class:
	default:
		return []string{line}
	}
	return strings.Split(line, ",")
}
