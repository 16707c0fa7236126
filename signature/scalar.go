package signature

import (
	"math"
	"net/mail"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/pattern"
)

// scalar reads a value of any type but json and object from its text.
func (c *checker) scalar(f *Field, text string) (jsontext.Value, bool) {
	ok := true
	switch f.Type {
	case String:
		ok = c.allows(f, text)
	case Number:
		return readNumber(f, bare(text))
	case Boolean:
		truth, ok := booleans[strings.ToLower(bare(text))]
		return strconv.AppendBool(nil, truth), ok
	case Class:
		text, ok = f.option(text)
	case URL:
		if c.lenient {
			text = linkTarget(text)
		}
		ok = isURL(text)
	case Date, DateTime:
		var t time.Time
		t, ok = readTime(f.Type, bare(text))
		text = c.formatTime(f.Type, t)
	case DateRange, DateTimeRange:
		return c.timeRange(f.Type, text)
	}
	return jsonx.AppendString(nil, text), ok
}

var booleans = map[string]bool{"true": true, "yes": true, "false": false, "no": false}

// bare strips the emphasis, quotes and full stop that models put around a short value.
func bare(text string) string {
	const wrapping = "*_`\"'“” \t\n"
	return strings.TrimRight(strings.TrimLeft(text, wrapping), wrapping+".。")
}

// meaningful matches a separator that does more than separate words: "-1", "B-", "1-2".
var meaningful = regexp.MustCompile(`^-|-$|\d[ _-]+\d| -\d`)

func loosely(option string) string {
	option = bare(option)
	if meaningful.MatchString(option) {
		return strings.ToLower(option)
	}
	return fold(option)
}

func (f *Field) option(text string) (string, bool) {
	for _, spell := range []func(string) string{strings.TrimSpace, strings.ToLower, loosely} {
		want := spell(text)
		matches := func(option string) bool { return spell(option) == want }
		// A loose spelling counts only where it fits one option alone.
		if i := slices.IndexFunc(f.Options, matches); i >= 0 && !slices.ContainsFunc(f.Options[i+1:], matches) {
			return f.Options[i], true
		}
	}
	return "", false
}

var (
	// noValueWords are what models write in place of leaving a field out.
	noValueWords = []string{"null", "undefined", "none", "n/a"}
	// noDataWords mean the same for a number or a date, but could be a real text.
	noDataWords = []string{"", "nil", "na", "-", "—", "unknown", "not applicable", "not available", "not provided", "not specified", "not mentioned"}
)

// meansNothing reports whether the text says that a field that is not text has no value.
func (f *Field) meansNothing(text string) bool {
	if _, isOption := f.option(text); isOption {
		return false
	}
	text = strings.ToLower(strings.Trim(bare(text), "()"))
	return slices.Contains(noValueWords, text) || slices.Contains(noDataWords, text)
}

var (
	decimalNumber = regexp.MustCompile(`^[+-]?(\d+|[1-9]\d{0,2}(,\d{3})+)?(\.\d+)?([eE][+-]?\d+)?$`)
	markdownLink  = regexp.MustCompile(`^\[[^\]]*\]\((\S+)\)\.?$`)
)

func readNumber(f *Field, text string) (jsontext.Value, bool) {
	text = strings.Replace(text, "−", "-", 1)
	if !decimalNumber.MatchString(text) {
		return nil, false
	}
	text = strings.ReplaceAll(text, ",", "")
	n, err := strconv.ParseFloat(text, 64)
	if err != nil || !f.within(n) {
		return nil, false
	}
	if whole, err := strconv.ParseInt(text, 10, 64); err == nil {
		return strconv.AppendInt(nil, whole, 10), true // an id keeps digits that a float would lose
	}
	if f.Integer {
		return strconv.AppendInt(nil, int64(n), 10), n == math.Trunc(n) && math.Abs(n) <= 1<<53
	}
	if !strings.ContainsAny(text, ".eE") && jsontext.Value(text).IsValid() {
		return jsontext.Value(text), true
	}
	v, err := jsonx.Marshal(n)
	return v, err == nil
}

func (f *Field) within(n float64) bool {
	return (f.Min == nil || n >= *f.Min) && (f.Max == nil || n <= *f.Max)
}

func linkTarget(text string) string {
	if link := markdownLink.FindStringSubmatch(text); link != nil {
		return link[1]
	}
	return strings.Trim(text, "<>`\"* ")
}

func isURL(text string) bool {
	u, err := url.Parse(text)
	return err == nil && u.Scheme != "" && u.Host+u.Opaque+u.Path != "" && !strings.ContainsAny(text, " \n")
}

var formats = map[string]struct {
	form  string
	valid func(string) bool
}{
	"uri":       {forms[URL], isURL},
	"date":      {forms[Date], hasLayout(time.DateOnly)},
	"date-time": {forms[DateTime], hasLayout(time.RFC3339)},
	"email": {"an email address", func(text string) bool {
		address, err := mail.ParseAddress(text)
		return err == nil && address.Address == text
	}},
}

func hasLayout(layout string) func(string) bool {
	return func(text string) bool {
		_, err := time.Parse(layout, text)
		return err == nil
	}
}

// allows reports whether a string meets the field's constraints.
func (c *checker) allows(f *Field, text string) bool {
	if !f.within(float64(utf8.RuneCountInString(text))) {
		return false
	}
	if format, ok := formats[f.Format]; ok && !format.valid(text) {
		return false
	}
	if f.Pattern == "" {
		return true
	}
	if c.patterns[f.Pattern] == nil {
		compiled, err := pattern.Compile(f.Pattern)
		if err != nil {
			return false
		}
		if c.patterns == nil {
			c.patterns = map[string]pattern.Pattern{}
		}
		c.patterns[f.Pattern] = compiled
	}
	return c.patterns[f.Pattern].MatchString(text)
}
