package openai

import (
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

// A tagPair encloses thinking in a reply's content.
type tagPair struct{ open, close string }

var thinkTag = tagPair{"<think>", "</think>"}

var thinkingTags = []tagPair{
	thinkTag,
	{"<thinking>", "</thinking>"},
	{"<thought>", "</thought>"},
	{"<seed:think>", "</seed:think>"},
	{"[THINK]", "[/THINK]"},
	{"◁think▷", "◁/think▷"},
}

// promptOpensThinking matches the models that always think, and whose chat
// templates write the opening tag, so that only the closing one is in a reply.
var promptOpensThinking = regexp.MustCompile(`(?i)qwq|deepseek-r1|qwen3.*-thinking`)

type contentState int

const (
	undecided     contentState = iota // only white space, or a part of a tag, has come
	inAnswer                          // all further content is text
	inThinking                        // until the closing tag
	maybeThinking                     // held; it is thinking if a closing tag comes
	maybeCalls                        // held; it is calls if nothing else comes
)

// A contentReader separates the thinking and the tool calls that a server has
// left in a reply's content from the answer. Tags count only at the start, so
// an answer is passed on as it comes from its first word.
type contentReader struct {
	reply *wire.Reply
	state contentState
	// thoughtApart says that the server has sent thinking outside the content.
	thoughtApart bool

	space strings.Builder // white space that comes before held
	held  strings.Builder // content that cannot be classified until more arrives

	tags      tagPair    // of the thinking
	enclosure *enclosure // of the thinking
	thought   *wire.Part // nil until the thinking has text
	answer    *wire.Part // the latest text
	ended     bool
}

// An enclosure is the tags and white space that came around thinking.
type enclosure struct {
	Before string `json:"before"`
	After  string `json:"after"`
}

func (c *contentReader) write(piece string) {
	switch c.state {
	case inAnswer:
		c.addAnswer(piece)
	case undecided:
		c.decide(c.take(&c.held) + piece)
	case inThinking:
		c.think(c.take(&c.held) + piece)
	case maybeThinking:
		recent := max(0, c.held.Len()-len(thinkTag.close))
		c.hold(&c.held, piece)
		if strings.Contains(c.held.String()[recent:], thinkTag.close) {
			c.beginThinking(thinkTag, c.take(&c.held))
		}
	case maybeCalls:
		c.hold(&c.held, piece)
	}
}

// decide reads the start of the content, or what follows thinking.
func (c *contentReader) decide(text string) {
	text = c.holdLeadingSpace(text)
	isFirst, incomplete := c.enclosure == nil, text == ""
	startsWith := func(tag string) bool {
		incomplete = incomplete || strings.HasPrefix(tag, text)
		return strings.HasPrefix(text, tag)
	}
	for _, tags := range thinkingTags {
		if isFirst && startsWith(tags.open) {
			c.beginThinking(tags, text[len(tags.open):])
			return
		}
	}
	switch {
	case isFirst && startsWith(thinkTag.close):
		c.beginThinking(thinkTag, text)
	case len(c.reply.Request.Tools) > 0 && slices.ContainsFunc(callOpeners, startsWith):
		c.state = maybeCalls
		c.write(text)
	case incomplete:
		c.hold(&c.held, text)
	case isFirst && !c.thoughtApart && c.reply.Request.OutputSchema == nil && promptOpensThinking.MatchString(c.reply.Request.Model):
		c.state = maybeThinking
		c.write(text)
	default:
		c.beginAnswer(text)
	}
}

func (c *contentReader) beginThinking(tags tagPair, text string) {
	c.state, c.tags = inThinking, tags
	c.enclosure = &enclosure{Before: c.take(&c.space) + tags.open, After: tags.close}
	c.think(text)
}

// think passes on thinking. It holds back white space at either end, and any text
// that may be the start of the closing tag.
func (c *contentReader) think(text string) {
	thinking, rest, closed := strings.Cut(text, c.tags.close)
	if !closed {
		thinking = text[:len(text)-overlap(text, c.tags.close)]
		c.hold(&c.held, text[len(thinking):])
	}
	c.addThinking(thinking)
	if closed {
		c.state, c.enclosure.After = undecided, c.take(&c.space)+c.tags.close
		c.decide(rest)
	}
}

func (c *contentReader) addThinking(text string) {
	text = c.holdLeadingSpace(text)
	words := strings.TrimRightFunc(text, unicode.IsSpace)
	if words == "" {
		return
	}
	if c.thought == nil {
		c.enclosure.Before += c.take(&c.space)
		c.thought = c.reply.Open(llm.ReasoningPart)
		c.thought.Opaque = func() jsontext.Value { return wire.EncodeOpaque(catalog.OpenAIChat, chatOpaque{Tags: c.enclosure}) }
	}
	c.reply.Append(c.thought, c.take(&c.space)+words)
	c.hold(&c.space, text[len(words):])
}

// overlap returns the length of the longest end of text that starts tag.
func overlap(text, tag string) int {
	size := min(len(text), len(tag))
	for !strings.HasSuffix(text, tag[:size]) {
		size--
	}
	return size
}

// beginAnswer drops the white space between thinking and the answer.
func (c *contentReader) beginAnswer(text string) {
	c.state = inAnswer
	if c.enclosure != nil {
		c.enclosure.After += c.take(&c.space)
	}
	c.addAnswer(c.take(&c.space) + text)
}

func (c *contentReader) addAnswer(text string) {
	if text != "" {
		c.answer = c.reply.Current(llm.TextPart)
		c.reply.Append(c.answer, text)
	}
}

// flush passes on what is held, and makes all further content text.
func (c *contentReader) flush() {
	if c.state == inThinking {
		c.addThinking(c.take(&c.held))
	}
	c.beginAnswer(c.take(&c.held))
}

// end is called when the model has finished. It turns a reply that is calls into
// call parts, and gives a notice for one that only looks like them.
func (c *contentReader) end() {
	if c.ended {
		return
	}
	c.ended = true
	fitted := c.reply.Request
	whole := !c.reply.Refused && (c.reply.Finish == "" || c.reply.Finish == llm.FinishStop)
	switch {
	case c.state == maybeCalls:
		c.endCalls(whole)
		return
	case c.state == inThinking && whole:
		fitted.Notice("the reply has no answer: the model did not end its thinking with %s", c.tags.close)
	case c.state == undecided && c.thought != nil && c.held.Len() == 0 && whole:
		fitted.Notice("the reply has no answer: the model wrote nothing after its thinking")
	}
	c.flush()
	if c.answer == nil {
		return
	}
	text := c.answer.Text()
	if mentionsCall(text, fitted.Tools) {
		fitted.Notice(callNotRun, "it is not a whole reply inside markers such as <tool_call>, to a tool that was offered")
	}
	if c.enclosure == nil && strings.Contains(text, thinkTag.close) && !strings.Contains(text, thinkTag.open) {
		fitted.Notice("the answer has %s with no opening tag; if what comes before it is thinking, turn on the server's reasoning parser", thinkTag.close)
	}
}

func (c *contentReader) endCalls(whole bool) {
	text := c.take(&c.held)
	calls, err := acceptCalls(c.reply.Request, text, whole)
	if err != nil {
		c.reply.Request.Notice(callNotRun, err)
		c.beginAnswer(text)
		return
	}
	if c.enclosure == nil {
		c.space.Reset() // white space before calls is no answer
	}
	c.beginAnswer("")
	for _, call := range calls {
		part := c.reply.Open(llm.CallPart)
		c.reply.Identify(part, call.ID, call.Name)
		c.reply.Append(part, call.Arguments)
	}
}

func (c *contentReader) holdLeadingSpace(text string) (rest string) {
	rest = strings.TrimLeftFunc(text, unicode.IsSpace)
	c.hold(&c.space, text[:len(text)-len(rest)])
	return rest
}

func (c *contentReader) hold(in *strings.Builder, text string) {
	c.reply.CountBytes(len(text))
	in.WriteString(text)
}

func (c *contentReader) take(from *strings.Builder) string {
	text := from.String()
	c.reply.CountBytes(-len(text))
	from.Reset()
	return text
}
