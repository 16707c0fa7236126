package terminal

import (
	"bufio"
	"errors"
	"io"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/jsonx"
)

const lineWidth = 160

// A Printer writes a run's answer to one stream and its activity to another:
// reasoning, tools, notices and, indented, what sub-agents do. It buffers both
// until [Printer.Flush].
type Printer struct {
	answer, activity *bufio.Writer
	dim              bool
	sameScreen       bool // so one stream's unfinished line is in the other's way

	last       *bufio.Writer
	answerOpen bool   // the answer's last line is unfinished
	field      string // whose line that is
	speaker    string // the id of the message whose activity line is unfinished

	calls     map[string]*call
	subagents map[string]subagent
}

type call struct {
	name      string
	arguments strings.Builder
}

type subagent struct {
	name  string
	depth int
}

// NewPrinter returns a printer. The two writers may be the same.
func NewPrinter(answer, activity io.Writer) *Printer {
	return &Printer{
		answer: bufio.NewWriter(answer), activity: bufio.NewWriter(activity),
		dim: Colours(activity), sameScreen: answer == activity || Is(answer) && Is(activity),
		calls: map[string]*call{}, subagents: map[string]subagent{},
	}
}

// Flush writes out what has been printed.
func (p *Printer) Flush() error { return errors.Join(p.activity.Flush(), p.answer.Flush()) }

// Print shows one event. It leaves a run's failure for the caller to report.
func (p *Printer) Print(event *agui.Event) {
	from := event.SubagentRunID
	switch event.Type {
	case agui.TextMessageStart:
		var metadata map[string]any
		_ = jsonx.Unmarshal(event.Metadata, &metadata) // most messages have none
		if name, ok := metadata[agui.Field].(string); ok {
			p.say(from, event.MessageID, name, name+": ")
		}
	case agui.TextMessageContent:
		p.say(from, event.MessageID, p.field, event.Delta)
	case agui.ReasoningMessageContent:
		p.stream(from, event.MessageID, event.Delta)
	case agui.ToolCallStart:
		p.calls[event.ToolCallID] = &call{name: event.ToolCallName}
	case agui.ToolCallArgs:
		if c := p.calls[event.ToolCallID]; c != nil && c.arguments.Len() < 8*lineWidth {
			c.arguments.WriteString(event.Delta)
		}
	case agui.ToolCallEnd:
		if c := p.calls[event.ToolCallID]; c != nil {
			p.endAnswerLine(from == "")
			p.note(from, "→ "+c.name+" "+c.arguments.String())
		}
	case agui.ToolCallResult:
		text := event.Content.String()
		if c := p.calls[event.ToolCallID]; c != nil {
			text = c.name + ": " + text
		}
		delete(p.calls, event.ToolCallID)
		p.note(from, "← "+text)
	case agui.SubagentStarted:
		p.subagents[from] = subagent{event.Name, p.subagents[event.ParentSubagentRunID].depth + 1}
	case agui.ActivitySnapshot:
		p.note(from, "… "+readDetails(event.Content.Object).Message)
	case agui.Custom:
		p.printCustom(event)
	case agui.RunFinished, agui.RunError:
		p.endActivityLine()
		p.endAnswerLine(true)
	}
}

// details has the members of all the objects that Freshet's own events carry.
type details struct {
	Message string         `json:"message"`
	Name    string         `json:"name"`
	Value   jsontext.Value `json:"value"`
	Append  bool           `json:"append"`
}

func readDetails(value jsontext.Value) (d details) {
	_ = jsonx.Unmarshal(value, &d) // what is missing is not shown
	return d
}

func (p *Printer) printCustom(event *agui.Event) {
	from := event.SubagentRunID
	switch d := readDetails(event.Value); event.Name {
	case agui.Discard:
		p.endAnswerLine(from == "")
		p.note(from, "[starting over: ignore the unfinished answer above]")
	case agui.Retry:
		p.note(from, "[retrying: "+d.Message+"]")
	case agui.Notice, agui.Compaction:
		p.note(from, "["+d.Message+"]")
	case agui.Field:
		text := string(d.Value)
		if d.Append {
			text = text[1 : len(text)-1]
		}
		_ = jsonx.Unmarshal([]byte(text), &text) // a string reads better without its quotes
		if d.Append && p.field == d.Name && from == "" {
			p.say(from, d.Name, d.Name, ", "+text)
		} else {
			p.endActivityLine()
			p.say(from, d.Name, d.Name, d.Name+": "+text)
		}
	}
}

// say prints part of an answer, on a new line if it is of another field.
func (p *Printer) say(from, messageID, field, text string) {
	if from != "" {
		p.stream(from, messageID, text)
		return
	}
	p.endActivityLine()
	p.endAnswerLine(field != p.field)
	if text = Clean(text); text != "" {
		p.write(p.answer, text)
		p.answerOpen, p.field = !strings.HasSuffix(text, "\n"), field
	}
}

// stream prints part of a message as activity.
func (p *Printer) stream(from, messageID, text string) {
	if p.speaker != messageID {
		p.endActivityLine()
		p.endAnswerLine(p.sameScreen)
		p.speaker, text = messageID, p.label(from)+strings.TrimLeft(text, " \n")
	}
	p.writeActivity(strings.ReplaceAll(Clean(text), "\n", "\n"+strings.Repeat("  ", p.subagents[from].depth)))
}

// note prints a line of activity.
func (p *Printer) note(from, text string) {
	p.endActivityLine()
	p.endAnswerLine(p.sameScreen)
	width := lineWidth
	if strings.HasPrefix(text, "[") {
		width *= 4 // a notice is there to be read in full
	}
	p.writeActivity(Clean(p.label(from)) + Line(text, width) + "\n")
}

func (p *Printer) label(from string) string {
	sub, ok := p.subagents[from]
	if !ok {
		return ""
	}
	return strings.Repeat("  ", sub.depth) + sub.name + ": "
}

func (p *Printer) endAnswerLine(needed bool) {
	if needed && p.answerOpen {
		p.write(p.answer, "\n")
		p.answerOpen, p.field = false, ""
	}
}

func (p *Printer) endActivityLine() {
	if p.speaker != "" {
		p.write(p.activity, "\n")
		p.speaker = ""
	}
}

func (p *Printer) writeActivity(text string) {
	if p.dim {
		text = "\x1b[2m" + text + "\x1b[0m"
	}
	p.write(p.activity, text)
}

// write keeps the two streams in order. A writer remembers its error for Flush.
func (p *Printer) write(w *bufio.Writer, text string) {
	if p.last != nil && p.last != w {
		_ = p.last.Flush()
	}
	p.last = w
	_, _ = w.WriteString(text)
}
