package mockprovider

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/llm"
)

// A Reply is one scripted answer. Reasoning, text and calls are streamed in
// that order, a word or half the arguments at a time.
type Reply struct {
	Reasoning string // signed, where the wire signs it
	Text      string
	// Calls without an ID get one. Gemini cannot send arguments that are not
	// an object, and sends an empty one instead.
	Calls []llm.ToolCall
	// Finish is FinishLength, FinishContentFilter, or zero for a normal end.
	Finish llm.Finish
	// Usage has the input and output tokens to report. The default is
	// [Request.Tokens] and a quarter of the reply's bytes.
	Usage *llm.Usage

	// Status refuses the request, with Error and Code in the body.
	Status int
	Header map[string]string
	Code   string
	// Error without a Status comes in the stream, after the content. It is a
	// retryable one, unless Code says otherwise.
	Error string

	// These act after the content, before the ending.
	Cut   bool            // the body ends
	Stall bool            // nothing more comes until the client gives up
	Wait  <-chan struct{} // the ending comes once this yields

	// Delay comes before each event.
	Delay time.Duration
}

// Say returns a reply of text.
func Say(text string) Reply { return Reply{Text: text} }

// Call returns a reply that calls one tool.
func Call(name, arguments string) Reply { return Reply{}.AndCall(name, arguments) }

// AndCall returns r with one more call.
func (r Reply) AndCall(name, arguments string) Reply {
	r.Calls = append(slices.Clip(r.Calls), llm.ToolCall{Name: name, Arguments: arguments})
	return r
}

// Fail returns an HTTP error, with headers given as names and values.
func Fail(status int, headers ...string) Reply {
	reply := Reply{Status: status, Header: map[string]string{}}
	for pair := range slices.Chunk(headers, 2) {
		reply.Header[pair[0]] = pair[1]
	}
	return reply
}

// A script is a reply being turned into a wire's events.
type script struct {
	Reply
	vendor  string
	request Request
	number  int
	events  []string
	ending  int // the index of the first event after the content
}

func (s *script) send(data object) {
	event := "data: " + encode(data) + "\n\n"
	if name, ok := data["type"].(string); ok {
		event = "event: " + name + "\n" + event
	}
	s.events = append(s.events, event)
}

// endContent marks the end of the content, and reports whether the wire's
// ending should follow.
func (s *script) endContent(failure object) bool {
	s.ending = len(s.events)
	if s.Error != "" {
		s.send(failure)
	}
	return s.Error == "" && !s.Cut
}

// finish picks the wire's word for how the reply ends.
func (s *script) finish(stop, calls, length, filter string) string {
	switch {
	case s.Finish == llm.FinishLength:
		return length
	case s.Finish == llm.FinishContentFilter:
		return filter
	case len(s.Calls) > 0:
		return calls
	}
	return stop
}

// A replyBody streams a script. Each read gives at most one event.
type replyBody struct {
	ctx context.Context
	*script
	next   int
	unread string
}

func newReplyBody(ctx context.Context, target Target, request Request, reply Reply, number int) *replyBody {
	s := &script{Reply: reply, vendor: target.Vendor, request: request, number: number}
	size := len(s.Reasoning) + len(s.Text)
	s.Calls = slices.Clone(s.Calls)
	for i, call := range s.Calls {
		size += len(call.Arguments)
		s.Calls[i].ID = cmp.Or(call.ID, fmt.Sprintf("c%05dn%02d", number, i))
	}
	s.Usage = cmp.Or(s.Usage, &llm.Usage{InputTokens: request.Tokens, OutputTokens: 1 + size/4})
	wireFormats[target.Wire].write(s)
	return &replyBody{ctx: ctx, script: s}
}

func (p *replyBody) Read(buffer []byte) (int, error) {
	if p.unread == "" {
		if p.next == p.ending && (p.Stall || p.Wait != nil) {
			await(p.ctx, p.Wait)
		}
		if p.Delay > 0 {
			await(p.ctx, time.After(p.Delay))
		}
		if err := p.ctx.Err(); err != nil {
			return 0, err
		}
		if p.next == len(p.events) {
			return 0, io.EOF
		}
		p.unread = p.events[p.next]
		p.next++
	}
	n := copy(buffer, p.unread)
	p.unread = p.unread[n:]
	return n, nil
}

func (p *replyBody) Close() error { return nil }

func await[T any](ctx context.Context, signal <-chan T) {
	select {
	case <-signal:
	case <-ctx.Done():
	}
}

func words(text string) []string {
	return slices.DeleteFunc(strings.SplitAfter(text, " "), func(word string) bool { return word == "" })
}

func halves(text string) []string {
	runes := []rune(text)
	return []string{string(runes[:len(runes)/2]), string(runes[len(runes)/2:])}
}

func sign(what ...any) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%#v", what))
	return hex.EncodeToString(sum[:8])
}

func encode(v any) string {
	data, err := json.Marshal(v, json.Deterministic(true))
	if err != nil {
		panic(err)
	}
	return string(data)
}
