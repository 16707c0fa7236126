package signature

import "strings"

// accepts reports whether a line that looks like a label starts a field.
func (p *Parser) accepts(l label) bool {
	switch {
	case l.final && (l.field.seen || p.holdsText() && !l.field.Internal && !p.current.field.Internal): // a text may have a "Final Score:" of its own
		return false
	case !p.labelled && p.braces > 0 && l.indent > 0: // a member of an object
		return false
	case p.sink == nil:
		// Amid a code block it is more likely a part of an unlabelled value.
		inBlock := !p.labelled && len(p.fields) == 1 && p.wrapper.mark != ""
		isCode := !l.exact && !isPlainLanguage(p.wrapper.info) && p.wrapper.info != "yaml"
		return !inBlock || !isCode && p.preamble.Len() <= p.wrapperAt+maxGap
	}
	s, was := p.current.field, p.current
	if p.depth > 0 {
		p.labelInBlock = p.labelInBlock || !l.field.seen
		return false
	}
	// Prose and lists have bullets, headings and indented lines of their own,
	// while a model writes all its labels alike.
	unlike := l.listed && !was.listed || l.heading && !was.heading || l.indent > was.indent+1
	prose := s.Type.isText() || s.Array || s.Type.isJSON()
	switch {
	case l.field.Internal && !l.field.seen, l.field == s && !p.filled && !unlike:
		return true
	case unlike && prose:
		return false
	case l.field.seen && !l.field.Internal:
		// A text may quote a label, as a drafted email does its subject.
		return s.Array || !s.Type.isText() || l.field == s && p.afterInternal
	}
	return true
}

// mayBeThought reports whether a label could be a line of an internal text, as
// "answer:" could under "Reasoning:". Only the rest of the reply can tell.
func (p *Parser) mayBeThought(l label) bool {
	return l.lower && !l.field.Internal && !l.field.seen && p.holdsText() && p.current.field.Internal && !p.current.lower
}

// comesAgain reports whether the rest of the reply has the field's label with a capital.
func (p *Parser) comesAgain(s *fieldState, rest string) bool {
	for line := range strings.Lines(rest) {
		if s.comesAgain {
			break
		}
		c := look(line)
		l, ok := c.label(p.fields)
		s.comesAgain = ok && l.field == s && !l.lower
	}
	return s.comesAgain
}

// maxGap is the white space allowed between a fence line and a label that is first in its block.
const maxGap = 2
