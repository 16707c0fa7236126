// Package prompt turns a conversation into a model's request. It owns what the model
// sees of a thread: the budget for its context, compaction and summaries, the repair of
// history, what is left out after a refusal, and the notices that name all of that.
package prompt

import (
	"fmt"
	"slices"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/llm"
)

const (
	// DefaultLimit is the most context that is sent by default, in tokens.
	DefaultLimit = 200000
	// UnknownLimit is the same for a model whose window is not known.
	UnknownLimit = 32000

	// toolTokens is what a tool's definition takes besides its text.
	toolTokens = 16
	// maxShrinks is how often one step sends less history because the request may
	// have been too long. Each time leaves about a third.
	maxShrinks = 6
)

// Memory says how much of a conversation the model sees.
type Memory struct {
	None      bool // it sees no past turn
	Summarise bool // turns that do not fit are summarised
	Limit     int  // of the context, in tokens; zero for the default
	Window    int  // the most past turns; zero for no limit
}

// Options describe one step of an agent on one model.
type Options struct {
	Model llm.Info
	// ServerWindow is the context window that the model's server reports, if it does.
	ServerWindow int
	Memory       Memory
	// Request has all but the messages, and Examples go before those.
	Request  llm.Request
	Examples []llm.Message
	// TrialRoom is how many tokens of history the model took in an earlier step of the run,
	// after it had refused more for no known reason. Zero sets no bound.
	TrialRoom int

	// Word, if set, returns a user's message as the model should read it.
	Word func(llm.Message) llm.Message
	// Ask makes a model call that is no turn of the conversation.
	Ask func(*llm.Request) (llm.Response, error)
	// Compacted hears of each compaction, as the value of its event.
	Compacted func(map[string]any)
}

// A Builder makes the requests for one step's attempts on one model. What it leaves out
// is to be stored only once the model has taken a request, so that a step which fails
// costs the thread nothing.
type Builder struct {
	Options
	context  *Context
	outside  [][]llm.Message // the past turns that the agent's memory does not show
	summary  string          // the thread's own, which an agent without memory must not erase
	budget   int
	measured *journal.Turn // this model's latest turn whose request it counted, or nil

	// window is the one in force, and learntWindow one that the server's counts have shown.
	window, learntWindow int
	overflows            int // how often the request has been too long
	ceiling              int // after an overflow, the most tokens that the history may take
	inquiry              inquiry

	sent     *Context // as it was in the latest request
	estimate int      // of that request's tokens

	omissions  []journal.Record
	checkpoint journal.Record
	notices    []string
}

// New reads a conversation as a model may see it.
func New(conversation *journal.Conversation, opts Options) *Builder {
	c := contextOf(conversation)
	b := &Builder{Options: opts, context: c, sent: c, summary: c.Summary, window: opts.Model.ContextWindow}
	for _, group := range append(slices.Clip(c.Past), c.Request) {
		for i, m := range group {
			if m.Role == llm.User && b.Word != nil {
				group[i] = b.Word(m)
			}
		}
	}
	c.ReadTextFiles()
	for _, omission := range conversation.Omissions {
		if omission.Origin == b.Model.Origin {
			c.Omit(omission)
		}
	}
	b.setBudget(conversation.Measured)

	keep := len(c.Past)
	switch memory := b.Memory; {
	case memory.None:
		keep, c.Summary = 0, ""
	case memory.Window == 0 || keep <= memory.Window:
	case memory.Summarise:
		keep = (memory.Window + 1) / 2 // several turns to a summary, not a summary each turn
	default:
		keep = memory.Window
	}
	b.outside, c.Past = c.Past[:len(c.Past)-keep], c.Past[len(c.Past)-keep:]
	return b
}

// Build returns the next attempt's request, which ends with correction. It compacts the
// context first if that has outgrown the agent's memory.
func (b *Builder) Build(correction []llm.Message) (*llm.Request, error) {
	request, c := b.Request, b.context
	fixed := TextTokens(request.System) + len(request.OutputSchema)/4 + c.Tokens(b.Examples, c.Request, correction)
	for _, t := range request.Tools {
		fixed += toolTokens + TextTokens(t.Name) + TextTokens(t.Description) + len(t.Parameters)/4
	}

	// Instructions, tools and the request are never cut. If they leave almost
	// nothing, the budget gives way rather than the agent's memory.
	room, size := max(b.budget-fixed, b.budget/8), c.historyTokens()
	if b.overflows > 0 {
		room = min(room, b.ceiling)
	}
	switch {
	case b.TrialRoom > 0:
		room = min(room, b.TrialRoom)
		if size > room {
			c = c.Clone()
			c.FitSummary(room / 4)
			c.Compact(room - c.SummaryTokens())
			size = c.historyTokens()
		}
	case size > room || len(b.outside) > 0 && b.Memory.Summarise:
		if err := b.compact(room); err != nil {
			return nil, err
		}
		c, size = b.context, b.context.historyTokens()
	case c.Tokens(b.outside...) > b.outsideLimit():
		// The model sees no change, but later runs stop reading the oldest turns.
		b.setCheckpoint()
	}
	b.sent, request.Messages, b.estimate = c, c.Messages(), fixed+size-c.Surcharge()
	if len(b.Examples)+len(correction) > 0 {
		request.Messages = slices.Concat(b.Examples, request.Messages, correction)
	}
	return &request, nil
}

// outsideLimit is how many tokens of the turns outside an agent's memory stay at
// hand for other agents on the thread.
func (b *Builder) outsideLimit() int { return max(b.budget, UnknownLimit) }

// compact shrinks the context to fit in room.
func (b *Builder) compact(room int) error {
	c, summarise := b.context.Clone(), b.Memory.Summarise
	before, summaryRoom := c.historyTokens(), 0
	told := before
	if summarise {
		told += c.Tokens(b.outside...)
	}
	if summarise || c.Summary != "" {
		summaryRoom = room / 4
	}
	var dropped []llm.Message
	var shortened int
	if before-c.SummaryTokens() > room-summaryRoom || before > room {
		dropped, shortened = c.Compact(room - summaryRoom)
	}
	if summarise {
		dropped = append(slices.Concat(b.outside...), dropped...)
		var err error
		c.Summary, err = b.summarise(c.Summary, dropped, summaryRoom)
		if err != nil {
			return err
		}
	}
	c.FitSummary(summaryRoom)
	after := c.historyTokens()
	if len(dropped) == 0 && after == before {
		return nil
	}
	if summarise || len(dropped) > 0 && !b.Memory.None {
		c.Drop(b.outside)
		b.outside = nil
	}
	b.context = c
	b.setCheckpoint()
	b.Compacted(map[string]any{
		"message":      fmt.Sprintf("compacted the history from about %d to %d tokens", told, after),
		"tokensBefore": told, "tokensAfter": after,
		"dropped": len(dropped), "shortened": shortened, "summarised": summarise && len(dropped) > 0,
	})
	return nil
}

// setCheckpoint notes the checkpoint to store for a context. It also keeps the newest
// of the turns that only this agent's memory leaves out, for other agents on the thread.
func (b *Builder) setCheckpoint() {
	c, first := *b.context, len(b.outside)
	for room := b.outsideLimit() * 3 / 4; first > 0; first-- {
		room -= c.Tokens(b.outside[first-1])
		if room < 0 {
			break
		}
	}
	c.Drop(b.outside[:first])
	c.Past = slices.Concat(b.outside[first:], c.Past)
	if b.Memory.None {
		c.Summary = b.summary
	}
	b.checkpoint = journal.Record{Time: time.Now().UnixMilli(), Checkpoint: c.Checkpoint()}
}

// Accepted completes the turn that answered the latest request. It returns the records
// to store before that turn, and the notices that name what the model was not sent.
func (b *Builder) Accepted(turn *journal.Turn) (records []journal.Record, notices []string) {
	why := "there was no room in its context"
	switch memory := b.Memory; {
	case b.TrialRoom > 0:
		why = "the provider refused more"
	case memory.None && len(b.outside) > 0:
		why = "memory.type is none"
	case memory.Window > 0 && (len(b.outside) > 0 || memory.Summarise):
		why = fmt.Sprintf("memory.window is %d", memory.Window)
	}
	notices = append(b.sent.Notices(b.outside, why), b.notices...)

	turn.Estimate, turn.Window = b.estimate, b.learntWindow
	if window, certain := b.cutWindow(turn.Usage); window > 0 {
		if certain {
			turn.Window = window
		}
		notices = append(notices, fmt.Sprintf("the server counted %d tokens in a request of about %d, so it seems to have cut the request to its context window; "+
			"start it with a larger window, or send less", turn.Usage.InputTokens, b.estimate))
	}
	if b.checkpoint.Checkpoint != nil {
		return append(b.omissions, b.checkpoint), notices
	}
	return b.omissions, notices
}
