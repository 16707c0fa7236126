package terminal

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"time"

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
	sameScreen       bool // one stream must end its line before the other writes

	last        *bufio.Writer
	answerOpen  bool   // the answer's last line is unfinished
	field       string // the typed field that is on that line
	openMessage string // the id of the message whose activity line is unfinished
	breaks      string // the newlines at its end, kept back until more text follows

	// Sub-agents work at the same time, but are shown one turn at a time. While the turn of
	// the sub-agent run in showing is printed, all other events are held.
	showing string
	held    []agui.Event

	calls     map[string]*call
	subagents map[string]subagent
}

type call struct {
	name      string
	arguments strings.Builder
	shown     bool // its result is what a sub-agent has just said
}

type subagent struct {
	name, callID string
	depth        int
}

// NewPrinter returns a printer. The two writers may be the same.
func NewPrinter(answer, activity io.Writer) *Printer {
	return &Printer{
		answer: bufio.NewWriter(answer), activity: bufio.NewWriter(activity),
		dim: usesColour(activity), sameScreen: answer == activity || Is(answer) && Is(activity),
		calls: map[string]*call{}, subagents: map[string]subagent{},
	}
}

// Flush writes out what has been printed.
func (p *Printer) Flush() error { return errors.Join(p.activity.Flush(), p.answer.Flush()) }

// Print shows one event. It leaves a run's failure for the caller to report.
func (p *Printer) Print(event *agui.Event) {
	if event.IsFinal() {
		for len(p.held) > 0 {
			p.showHeld()
		}
		p.showing = ""
	}
	p.showOrHold(event)
	if p.showing == "" {
		p.showHeld()
	}
}

var endsTurn = map[agui.EventType]bool{agui.ToolCallEnd: true, agui.StepFinished: true, agui.SubagentFinished: true, agui.SubagentError: true}

func (p *Printer) showOrHold(event *agui.Event) {
	if p.showing != "" && event.SubagentRunID != p.showing {
		p.held = append(p.held, *event)
		return
	}
	switch {
	case event.Type == agui.TextMessageStart, event.Type == agui.ReasoningStart, event.Type == agui.Custom && event.Name == agui.Field:
		p.showing = event.SubagentRunID
	case endsTurn[event.Type], event.Type == agui.Custom && event.Name == agui.Retry:
		p.showing = ""
	}
	p.show(event)
}

// showHeld shows the held events, up to a turn that has not ended.
func (p *Printer) showHeld() {
	p.showing = ""
	for p.showing == "" && len(p.held) > 0 {
		held := p.held
		p.held = nil
		for i := range held {
			p.showOrHold(&held[i])
		}
	}
}

func (p *Printer) show(event *agui.Event) {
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
		p.printResult(event)
	case agui.SubagentStarted:
		p.subagents[from] = subagent{event.Name, event.ParentToolCallID, p.subagents[event.ParentSubagentRunID].depth + 1}
	case agui.SubagentFinished:
		if c := p.calls[p.subagents[from].callID]; c != nil {
			c.shown = true
		}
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
	DelayMs int            `json:"delayMs"`
	Failed  bool           `json:"freshet.error"`
}

func readDetails(value jsontext.Value) (d details) {
	_ = jsonx.Unmarshal(value, &d) // what is missing is not shown
	return d
}

func (p *Printer) printResult(event *agui.Event) {
	text, failed := event.Content.String(), readDetails(event.Metadata).Failed
	if c := p.calls[event.ToolCallID]; c != nil {
		delete(p.calls, event.ToolCallID)
		text = c.name + ": " + text
		if c.shown && !failed {
			return
		}
	}
	mark := "← "
	if failed {
		mark = "✗ "
	}
	p.note(event.SubagentRunID, mark+text)
}

func (p *Printer) printCustom(event *agui.Event) {
	from := event.SubagentRunID
	switch d := readDetails(event.Value); event.Name {
	case agui.Discard:
		p.endAnswerLine(from == "")
		p.note(from, "[starting over: ignore the unfinished answer above]")
	case agui.Retry:
		when := ""
		if d.DelayMs >= 1000 {
			when = " in " + (time.Duration(d.DelayMs) * time.Millisecond).Round(time.Second).String()
		}
		p.note(from, "[retrying"+when+": "+d.Message+"]")
	case agui.Notice, agui.Compaction:
		p.note(from, "["+d.Message+"]")
	case agui.Field:
		p.printField(from, d)
	}
}

// printField prints a field that is not a string, or the next item of a list.
func (p *Printer) printField(from string, d details) {
	var items []jsontext.Value
	if !d.Append || jsonx.Unmarshal(d.Value, &items) != nil {
		items = []jsontext.Value{d.Value}
	}
	id := from + "/" + d.Name
	for _, item := range items {
		text := string(item)
		if item.Kind() == '"' {
			_ = jsonx.Unmarshal(item, &text) // it reads better without its quotes
		}
		if d.Append && (p.openMessage == id || from == "" && p.field == d.Name) {
			p.say(from, id, d.Name, ", "+text)
		} else {
			p.say(from, id, d.Name, d.Name+": "+text)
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
	text = Clean(text)
	if text != "" {
		p.write(p.answer, text)
		p.answerOpen, p.field = !strings.HasSuffix(text, "\n"), field
	}
}

// stream prints part of a message as activity.
func (p *Printer) stream(from, messageID, text string) {
	if p.openMessage != messageID {
		p.endActivityLine()
		p.endAnswerLine(p.sameScreen)
		p.openMessage, p.breaks, text = messageID, "", p.label(from)+strings.TrimLeft(text, " \n")
	}
	text = p.breaks + Clean(text)
	shown := strings.TrimRight(text, "\n")
	p.breaks = text[len(shown):min(len(shown)+2, len(text))]
	p.writeActivity(strings.ReplaceAll(shown, "\n", "\n"+strings.Repeat("  ", p.subagents[from].depth)))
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
	if p.openMessage != "" {
		p.write(p.activity, "\n")
		p.openMessage = ""
	}
}

func (p *Printer) writeActivity(text string) {
	p.write(p.activity, styled(p.dim, faint, text))
}

// write keeps the two streams in order. A writer remembers its error for Flush.
func (p *Printer) write(w *bufio.Writer, text string) {
	if p.last != nil && p.last != w {
		_ = p.last.Flush()
	}
	p.last = w
	_, _ = w.WriteString(text)
}
