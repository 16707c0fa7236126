package openai

import (
	"errors"
	"fmt"
	"html"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
)

const callNotRun = "the reply has what looks like a tool call, which was left as text: %v"

const (
	// maxEncodings is how many layers of JSON strings are undone to find a call.
	maxEncodings = 6
	// A search for calls may examine baseScan bytes plus maxScans times the text's length.
	baseScan = 1 << 20
	maxScans = 32
)

// acceptCalls returns the calls that a reply's text consists of, or else why
// they must not be run. whole says that the model finished the reply.
func acceptCalls(req *wire.FittedRequest, text string, whole bool) ([]llm.ToolCall, error) {
	if !whole {
		return nil, errors.New("the reply was cut short")
	}
	calls, ok := parseCalls(text)
	if !ok {
		return nil, errors.New("it is malformed, or other text follows it")
	}
	allowed := wire.ChosenTools(req.Request)
	for _, call := range calls {
		if !wire.HasTool(allowed, call.Name) {
			return nil, fmt.Errorf("the tool %.64q was not offered in this step", call.Name)
		}
	}
	if quotesInput(req, calls) {
		return nil, errors.New("it may be copied from a user's message or a tool's result")
	}
	return calls, nil
}

// mentionsCall reports whether an answer holds a call inside markers, or one
// to an offered tool as bare JSON.
func mentionsCall(text string, tools []llm.ToolSpec) bool {
	hasMarker := slices.ContainsFunc(callOpeners, func(marker string) bool { return strings.Contains(text, marker) })
	mayBeBare := len(tools) > 0 && (strings.Contains(text, `"arguments"`) || strings.Contains(text, `"parameters"`))
	if !hasMarker && !mayBeBare {
		return false
	}
	return mayHoldCall(text, func(call llm.ToolCall) bool { return hasMarker || wire.HasTool(tools, call.Name) })
}

var jsonEscapes = regexp.MustCompile(`(?:\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt]))+`)

// quotesInput reports whether one of the calls is written in what users and
// tools gave the model. A model that repeats such text has not chosen to call.
func quotesInput(req *wire.FittedRequest, calls []llm.ToolCall) bool {
	meanings := map[string]bool{}
	for _, call := range calls {
		meanings[meaning(req.Restored(call))] = true
	}
	isRepeated := func(call llm.ToolCall) bool { return meanings[meaning(req.Restored(call))] }
	for _, message := range req.History(chatRules(req.Profile)) {
		if message.Role == llm.Assistant {
			continue
		}
		text := message.Text()
		for range maxEncodings {
			plain := html.UnescapeString(text)
			if mayHoldCall(text, isRepeated) || plain != text && mayHoldCall(plain, isRepeated) {
				return true
			}
			decoded := jsonEscapes.ReplaceAllStringFunc(text, func(escapes string) string {
				return jsonx.Unquote(jsontext.Value(`"` + escapes + `"`))
			})
			if decoded == text {
				if holdsMalformedCall(plain, calls) {
					return true
				}
				break
			}
			text = decoded
		}
	}
	return false
}

// objectStart matches the first bytes of a JSON object, after any punctuation.
var objectStart = regexp.MustCompile(`^[^\pL{]{0,16}\{[^<]{0,256}`)

// holdsMalformedCall reports whether a text has a marker and then a malformed object
// that names the tool of one of the calls. A model may correct such a call as it copies it.
// The text must have passed [mayHoldCall], which bounds the work of parsing it.
func holdsMalformedCall(text string, calls []llm.ToolCall) bool {
	for _, marker := range callOpeners {
		for _, rest, found := strings.Cut(text, marker); found; _, rest, found = strings.Cut(rest, marker) {
			object := objectStart.FindString(rest)
			isNamed := slices.ContainsFunc(calls, func(call llm.ToolCall) bool { return strings.Contains(object, call.Name) })
			if isNamed && (&callParser{rest: rest}).calls() == nil {
				return true
			}
		}
	}
	return false
}

// mayHoldCall reports whether a matching call is written anywhere in a text,
// with or without markers. It also returns true if the search would take too long.
func mayHoldCall(text string, matches func(llm.ToolCall) bool) bool {
	for scansLeft := baseScan + maxScans*len(text); scansLeft >= 0; text = text[1:] {
		start := strings.IndexAny(text, "<[{")
		if start < 0 {
			return false
		}
		text = text[start:]
		p := callParser{rest: text}
		if (startsObject(text) || p.skip(callOpeners...)) && slices.ContainsFunc(p.calls(), matches) {
			return true
		}
		scansLeft -= p.scanned
	}
	return true
}

func startsObject(text string) bool {
	p := callParser{rest: text}
	return p.skip("{") && p.comes(`"`)
}

// meaning returns a text that is the same for calls that differ only in
// spacing, in the order of members, or in what argument conversion removes.
func meaning(call llm.ToolCall) string {
	arguments := normalize(call.Arguments, maxEncodings)
	if arguments == nil || arguments == "" {
		arguments = map[string]any{}
	}
	text, _ := json.Marshal(arguments, jsonx.Lenient, json.Deterministic(true)) // it was decoded from JSON
	return call.Name + " " + string(text)
}

// normalize decodes the strings in a value that hold JSON, to a depth of that
// many encodings, and removes null members. Unlike argument conversion it uses no
// schema, so it also equates calls that the tool would tell apart. That errs on the
// side of not running a copied call.
func normalize(value any, encodings int) any {
	switch value := value.(type) {
	case string:
		var decoded any
		if encodings > 0 && jsonx.Unmarshal([]byte(value), &decoded) == nil {
			return normalize(decoded, encodings-1)
		}
		return strings.Join(strings.Fields(value), " ")
	case []any:
		for i, item := range value {
			value[i] = normalize(item, encodings)
		}
	case map[string]any:
		for name, member := range value {
			value[name] = normalize(member, encodings)
			if value[name] == nil {
				delete(value, name)
			}
		}
	}
	return value
}
