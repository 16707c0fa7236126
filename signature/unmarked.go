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
	// wrappedLine is the end of a line whose list goes on in the next.
	wrappedLine = regexp.MustCompile(`,[ \t]*\n\s*`)
	curlyQuoted = regexp.MustCompile(`^“[^“”]*”$`)
	// decoratedArray is an array in emphasis, or after words that lead up to it.
	decoratedArray = regexp.MustCompile(`(?s)^(?:[^\[{\n]*:\s+)?[*` + "`" + `]*(\[.*\])[*` + "`" + `]*\.?$`)
)

// addUnmarked takes a list that began with neither a bracket nor a bullet.
func (l *listSink) addUnmarked(text string) {
	typ := l.field.Type
	switch items, ok := l.findArray(text); {
	case ok:
		for _, item := range items {
			l.addJSON(item)
		}
	case (typ.isJSON() || typ.isRange()) && strings.HasPrefix(text, "{"):
		for _, values := range splitAtCommas(text) {
			l.addValues(strings.TrimSpace(values))
		}
	case quotedList.MatchString(text):
		for _, item := range quotedItems.FindAllString(text, -1) {
			l.add(strings.Trim(item, "`"))
		}
	case typ.isText():
		l.addTexts(wrappedLine.ReplaceAllString(withoutRemark(text), ", "))
	default:
		for line := range strings.Lines(withoutRemark(text)) {
			l.addCommaList(strings.TrimSpace(line))
		}
	}
}

// addTexts takes one line as a comma list. Of several lines, each is an item.
func (l *listSink) addTexts(text string) {
	if !strings.Contains(text, "\n") {
		l.addCommaList(text)
		return
	}
	for line := range strings.Lines(text) {
		l.add(line)
	}
}

// findArray returns the items of a JSON array that is in emphasis, after an
// introduction, or in an object under the field's name.
func (l *listSink) findArray(text string) (items []jsontext.Value, ok bool) {
	var array jsontext.Value
	if m := decoratedArray.FindStringSubmatch(text); m != nil {
		array = jsontext.Value(m[1])
	} else if members, _ := membersOf(jsontext.Value(text)); len(members) == 1 && !named(l.field.Fields, l.field.Name) {
		respell(members, []Field{*l.field.Field})
		array = members[l.field.Name]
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

// withoutRemark drops a closing sentence that follows the items after a blank
// line, unless the items are sentences too.
func withoutRemark(text string) string {
	block, rest, found := strings.Cut(text, "\n\n")
	isSentence := func(s string) bool { return strings.TrimRight(s, ".!?。") != s }
	if found && strings.ContainsAny(block, ",\n") && !isSentence(block) && isSentence(rest) && !strings.Contains(rest, "\n") {
		return block
	}
	return text
}
