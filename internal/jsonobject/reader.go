package jsonobject

import (
	"errors"
	"strings"
)

// ThinkingTags enclose the thinking that may come before a model's answer, and
// that must not be taken for it. Only the Chat Completions wire removes it from
// a reply's text, and only when the model is known to think or opens with a tag.
var ThinkingTags = []struct{ Open, Close string }{{"<think>", "</think>"}, {"<thinking>", "</thinking>"}}

// A Handler is told of each member of an object as it is read.
type Handler interface {
	// Begin starts a member. first is the first byte of its value.
	Begin(name string, first byte)
	// Write takes the next piece of the value. A string comes decoded, in whole
	// characters. Any other value comes as it was written, and is not checked.
	Write(text string)
	// EndItem says that the value is an array, and that the next byte is the
	// comma or the closing bracket after one of its items.
	EndItem()
	// End says that the value is complete.
	End()
}

// A Reader reads one object, in time linear in its length. How the text is split
// into writes changes only how values are split. It forgives a trailing comma,
// a line break in a string, and prose after the object.
type Reader struct {
	handler Handler
	state   state
	name    strings.Builder
	decoder stringDecoder

	// These describe a value that is not a string.
	isArray          bool
	depth            int
	inString, escape bool
}

type state int

const (
	beforeObject state = iota
	beforeName
	inName
	beforeColon
	beforeValue
	inStringValue
	inOtherValue
	afterValue
	afterObject
	inProse // after the object
	failed
)

const space = " \t\r\n"

// NewReader returns a reader for text that starts with an object.
func NewReader(handler Handler) *Reader { return &Reader{handler: handler} }

// Write takes the next piece of the text.
func (r *Reader) Write(text string) {
	for text != "" && r.state != inProse && r.state != failed {
		switch r.state {
		case inName:
			text = r.readString(text, func(piece string) { r.name.WriteString(piece) }, beforeColon)
		case inStringValue:
			text = r.readString(text, r.handler.Write, afterValue)
			if r.state == afterValue {
				r.handler.End()
			}
		case inOtherValue:
			text = r.readOther(text)
		default:
			text = r.readPunctuation(strings.TrimLeft(text, space))
		}
	}
}

// Err reports why the text so far is not one whole object, in words for a model.
func (r *Reader) Err() error {
	switch r.state {
	case afterObject, inProse:
		return nil
	case failed:
		return errors.New(`the reply is not one valid JSON object: check its commas, and write \" and \\ inside strings`)
	}
	return errors.New("the reply ends before its JSON object is closed")
}

// readPunctuation reads the first byte of text, and returns what is left to read.
func (r *Reader) readPunctuation(text string) string {
	if text == "" {
		return ""
	}
	switch b := text[0]; {
	case r.state == beforeObject && b == '{', r.state == afterValue && b == ',':
		r.state = beforeName
	case r.state == beforeName && b == '"':
		r.name.Reset()
		r.state = inName
	case (r.state == beforeName || r.state == afterValue) && b == '}':
		r.state = afterObject
	case r.state == beforeColon && b == ':':
		r.state = beforeValue
	case r.state == beforeValue && b == '"':
		r.handler.Begin(r.name.String(), b)
		r.state = inStringValue
	case r.state == beforeValue && strings.IndexByte(",:]}", b) < 0:
		r.handler.Begin(r.name.String(), b)
		r.state, r.isArray = inOtherValue, b == '['
		return text
	case r.state == afterObject && strings.IndexByte(`{}[]",`, b) < 0:
		r.state = inProse
	default:
		r.state = failed
	}
	return text[1:]
}

// readString passes on a string's text, and moves to the next state at its end.
func (r *Reader) readString(text string, write func(string), next state) (rest string) {
	decoded, rest, closed, err := r.decoder.decode(text)
	if decoded != "" {
		write(decoded)
	}
	if err != nil {
		r.state = failed
	} else if closed {
		r.state = next
	}
	return rest
}

// readOther passes on a value that is not a string, as far as its next item.
func (r *Reader) readOther(text string) (rest string) {
	for i := range len(text) {
		switch b := text[i]; {
		case r.escape:
			r.escape = false
		case r.inString:
			r.escape, r.inString = b == '\\', b != '"'
		case r.depth == 0 && strings.IndexByte(`,}]"`+space, b) >= 0:
			r.handler.Write(text[:i])
			r.endValue()
			return text[i:]
		case b == '"':
			r.inString = true
		case b == '[', b == '{':
			r.depth++
		case r.depth == 1 && b == '}' && r.isArray:
			r.handler.Write(text[:i])
			r.state = failed
			return ""
		case r.depth == 1 && (b == ']' || b == '}' || b == ',' && r.isArray):
			r.handler.Write(text[:i])
			if r.isArray {
				r.handler.EndItem()
			}
			r.handler.Write(text[i : i+1])
			if b != ',' {
				r.endValue()
			}
			return text[i+1:]
		case b == ']', b == '}':
			r.depth--
		}
	}
	r.handler.Write(text)
	return ""
}

func (r *Reader) endValue() {
	r.state, r.depth = afterValue, 0
	r.handler.End()
}
