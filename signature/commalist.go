package signature

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

const groupedNumber = `[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?`

var (
	// mayBeThousands matches numbers without spaces whose commas may separate thousands:
	// all of them are grouped, as in 1,250,2,500, or a group starts with a zero.
	mayBeThousands     = regexp.MustCompile(`^` + groupedNumber + `(?:,` + groupedNumber + `)*$|\d,0\d\d\b`)
	threeDigits        = regexp.MustCompile(`^\d{3}\b`)
	urlStart           = regexp.MustCompile(`^(?:\s|[<\["]?[a-zA-Z][\w+.-]*://)`)
	conjunction        = regexp.MustCompile(`,? (?:and|or|&) `)
	joinedWords        = regexp.MustCompile(`(?i)[ _-](?:and|or|&)[ _-]`)
	joinedLinkText     = regexp.MustCompile(`\[[^\]]* (?:and|or|&) `)
	leadingConjunction = regexp.MustCompile(`^\s+(?:and|or) `)
)

// maxDateParts is how many pieces commas can cut a date or a range into, as in
// "January 2, 2027, 10:00 to January 3, 2027, 11:00".
const maxDateParts = 5

// addCommaList takes a line of items that commas separate.
func (l *listSink) addCommaList(line string) {
	isSpaced := strings.Contains(line, ", ")
	var parts []string
	for _, piece := range l.splitAtConjunctions(line) {
		if l.field.Type == Number && !isSpaced && mayBeThousands.MatchString(bare(piece)) {
			l.ambiguous()
			return
		}
		parts = append(parts, splitAtCommas(" "+piece)...)
	}
	if last := len(parts) - 1; last > 0 {
		parts[last] = strings.TrimRight(parts[last], ".。")
		if last > 1 {
			parts[last] = leadingConjunction.ReplaceAllString(parts[last], " ")
		}
	}
	for len(parts) > 0 {
		n := l.partsOfItem(parts, isSpaced)
		l.add(strings.Join(parts[:n], ","))
		parts = parts[n:]
	}
}

// splitAtConjunctions cuts "3, 4 and 5" at its "and", unless that word could be
// a part of an item.
func (l *listSink) splitAtConjunctions(line string) []string {
	f := l.field
	if f.Type.isText() || f.Type.isJSON() || slices.ContainsFunc(f.Options, joinedWords.MatchString) || joinedLinkText.MatchString(line) {
		return []string{line}
	}
	return conjunction.Split(line, -1)
}

// partsOfItem returns how many of the parts make up the first item, which may
// have commas of its own: "1,200", "January 2, 2027".
func (l *listSink) partsOfItem(parts []string, isSpaced bool) int {
	typ := l.field.Type
	if typ == Date || typ == DateTime || typ.isRange() {
		for n := min(len(parts), maxDateParts); n > 1; n-- {
			if _, ok := l.parser.checker.scalar(l.field.Field, strings.TrimSpace(strings.Join(parts[:n], ","))); ok {
				return n
			}
		}
	}
	n := 1
	for n < len(parts) && continuesItem(typ, parts[n-1], parts[n], isSpaced) {
		n++
	}
	return n
}

// continuesItem reports whether the comma between two parts is inside an item.
func continuesItem(typ Type, before, after string, isSpaced bool) bool {
	switch {
	case after == "":
		return false
	case typ == Number:
		return isSpaced && after[0] != ' '
	case typ == URL:
		return !urlStart.MatchString(after)
	}
	return typ.isText() && strings.TrimRight(before, "0123456789") != before && threeDigits.MatchString(after)
}

// splitAtCommas cuts text at each comma that is outside brackets and quotes.
func splitAtCommas(text string) (parts []string) {
	start, depth := 0, 0
	var previous, closingQuote rune
	escaped := false
	// A bracket or a quote that is never closed encloses nothing, as in ":(".
	lastCloser, lastQuote := strings.LastIndexAny(text, ")]}"), strings.LastIndexAny(text, `"”`)
	for i, r := range text {
		switch {
		case escaped:
			escaped = false
		case r == closingQuote:
			closingQuote = 0
		case closingQuote != 0:
			escaped = r == '\\'
		case r == '“' && i < lastQuote:
			closingQuote = '”'
		case r == '"' && i < lastQuote && (previous < '0' || previous > '9'): // after a digit it means inches
			closingQuote = '"'
		case strings.ContainsRune("([{", r) && i < lastCloser:
			depth++
		case strings.ContainsRune(")]}", r):
			depth = max(depth-1, 0)
		case depth == 0 && strings.ContainsRune(",，、", r):
			parts, start = append(parts, text[start:i]), i+utf8.RuneLen(r)
		}
		previous = r
	}
	return append(parts, text[start:])
}
