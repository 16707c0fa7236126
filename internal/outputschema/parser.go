package outputschema

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/schema"
	"github.com/freshet-run/freshet/signature"
)

// A Parser reads one reply as a [signature.Parser] does. Each top-level member
// is a field: a string streams piece by piece, an array item by item, and any
// other value comes once.
type Parser struct {
	members *members
	object  *jsonobject.Reader // nil until the object begins

	preamble strings.Builder // the text before it, without thoughts that have ended
	midLine  bool            // the preamble's last line is not blank
	thinking bool
}

// NewParser returns a parser that calls emit from within Write and Close. The
// schema must have passed [Check].
func NewParser(text jsontext.Value, emit func(signature.Delta)) *Parser {
	compiled, err := schema.Compile(text)
	return &Parser{members: &members{schema: compiled, err: err, emit: emit, seen: map[string]bool{}}}
}

// Write takes the next piece of the reply. The object streams if it starts a
// line. Close reads one that starts in the middle of a line.
func (p *Parser) Write(text string) {
	for p.object == nil && text != "" {
		if text[0] == '{' && !p.midLine && !p.thinking {
			p.object = jsonobject.NewReader(p.members)
		} else {
			p.skip(text[0])
			text = text[1:]
		}
	}
	if p.object != nil {
		p.object.Write(text)
	}
}

// skip adds a byte to the preamble.
func (p *Parser) skip(b byte) {
	p.preamble.WriteByte(b)
	p.midLine = b != '\n' && (p.midLine || b != ' ' && b != '\t' && b != '\r')
	for _, tags := range jsonobject.ThinkingTags {
		if strings.HasSuffix(p.preamble.String(), tags.Open) {
			p.thinking = true
		} else if strings.HasSuffix(p.preamble.String(), tags.Close) {
			p.preamble.Reset()
			p.thinking, p.midLine = false, false
		}
	}
}

// Close ends the reply and returns the object. Its error is worded for the model.
func (p *Parser) Close() (jsontext.Value, error) {
	if p.object == nil {
		_, rest, found := strings.Cut(p.preamble.String(), "{")
		if !found || p.thinking {
			return nil, errors.New("the reply has no JSON object")
		}
		p.object = jsonobject.NewReader(p.members)
		p.object.Write("{" + rest)
	}
	if err := p.object.Err(); err != nil {
		return nil, err
	}
	out, err := p.members.object()
	if err != nil {
		return nil, fmt.Errorf("the reply does not fit its JSON Schema: %w", err)
	}
	return out, nil
}
