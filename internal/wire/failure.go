package wire

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// A failure is what went wrong in a request, before it is classified and its
// credentials are removed.
type failure struct {
	message string
	class   *llm.Error // set if Freshet found the failure, so that it needs no classifying

	status int // of the HTTP response, if that was a refusal
	header http.Header

	codes       []string // the report's types, codes and reasons
	innerCode   int      // the HTTP status that the report itself names
	retryDelay  time.Duration
	quotaTokens int // Google's limit on input tokens per minute, if that was broken

	isJSON, isHTML bool
	explained      bool // message comes from a field for messages
}

func (f *failure) Error() string { return f.message }

// Retryable returns an error after which another attempt may succeed.
func Retryable(message string) error {
	return &failure{message: message, class: &llm.Error{Retryable: true}}
}

// Reported returns the error that a provider reports in an event, whose JSON
// may have any of the shapes in use.
func Reported(data []byte) error { return readFailure(data) }

func readFailure(body []byte) *failure {
	body = bytes.TrimSpace(body)
	f := &failure{}
	var report any
	f.isJSON = jsonx.Unmarshal(body, &report) == nil
	f.isHTML = bytes.HasPrefix(body, []byte("<"))
	if f.isJSON {
		f.message = f.read(report)
		f.explained = f.message != "" || f.innerCode != 0
	} else if f.isHTML {
		_, title, _ := strings.Cut(string(body), "<title>")
		title, _, _ = strings.Cut(title, "<")
		f.message = strings.TrimSuffix("a web page: "+title, ": ")
	}
	f.message = cmp.Or(f.message, string(body))
	return f
}

// read notes a report's codes and returns its messages.
func (f *failure) read(report any) string {
	var messages []string
	add := func(v any) {
		if message := f.read(v); message != "" && len(messages) < 8 {
			messages = append(messages, message)
		}
	}
	switch report := report.(type) {
	case string:
		// Gateways quote the whole report of the provider behind them.
		var inner map[string]any
		if jsonx.Unmarshal([]byte(report), &inner) == nil {
			return cmp.Or(f.read(inner), report)
		}
		return report
	case []any:
		for _, item := range report {
			add(item)
		}
	case map[string]any:
		f.readCodes(report)
		for _, name := range []string{"message", "msg", "error", "errors", "detail", "details", "violations", "metadata", "raw"} {
			add(report[name])
		}
		if place, ok := report["loc"].([]any); ok { // the field that failed validation
			messages = append(messages, fmt.Sprint(place))
		}
	}
	return strings.Join(messages, ": ")
}

func (f *failure) readCodes(report map[string]any) {
	for _, name := range []string{"type", "code", "status", "status_code", "reason", "param", "quotaId"} {
		switch value := report[name].(type) {
		case string, float64:
			code := fmt.Sprint(value)
			if n, err := strconv.Atoi(code); err == nil && n >= 400 && n < 600 {
				f.innerCode = n
			}
			f.codes = append(f.codes, code)
		}
	}
	if strings.Contains(fmt.Sprint(report["quotaId"]), "InputTokens") {
		f.quotaTokens, _ = strconv.Atoi(fmt.Sprint(report["quotaValue"])) // none, if unreadable
	}
	if delay, ok := report["retryDelay"].(string); ok {
		f.retryDelay, _ = time.ParseDuration(delay) // none, if unreadable
	}
}

func (f *failure) text() string { return strings.ToLower(f.message + " " + strings.Join(f.codes, " ")) }

// mentions reports whether the report holds any of these lower-case signs.
func (f *failure) mentions(signs ...string) bool {
	text := f.text()
	return slices.ContainsFunc(signs, func(sign string) bool { return strings.Contains(text, sign) })
}

var (
	perMinute = regexp.MustCompile(`tokens? per min|tpm|tokens\w*perminute`)
	// These match "Limit 6000", "limit: 250000" and "20,000 input tokens per minute".
	namedLimit     = regexp.MustCompile(`limit:? (?:of )?(\d[\d,]*)|(\d[\d,]*) (?:input )?tokens per min`)
	namedRequested = regexp.MustCompile(`requested:? ~?(\d[\d,]*)`)
)

// tokenLimit returns the limit on tokens per minute that the report names, and how
// many tokens it says were requested. Either is zero if it is not named.
func (f *failure) tokenLimit() (limit, requested int) {
	text := f.text()
	if !perMinute.MatchString(text) || strings.Contains(text, "perday") {
		return 0, 0
	}
	number := func(pattern *regexp.Regexp) int {
		groups := append(pattern.FindStringSubmatch(text), "")
		n, _ := strconv.Atoi(strings.ReplaceAll(strings.Join(groups[1:], ""), ",", "")) // no match gives zero
		return n
	}
	return cmp.Or(f.quotaTokens, number(namedLimit)), number(namedRequested)
}
