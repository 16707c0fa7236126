package journal

import (
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

// A Conversation is one agent's side of a thread: that of the agent that was
// called, or of one invocation of a sub-agent. Only its own records change it.
type Conversation struct {
	// Messages is whole, whatever the model still sees of it.
	Messages []llm.Message
	// Turns counts the model's turns in this run or invocation, and Last is
	// the latest of them.
	Turns int
	Last  *Turn
	// Measured is the latest turn whose request the provider counted.
	Measured *Turn
	// Omissions are the parts of messages that some model refuses.
	Omissions []Omission

	run         *Run     // of its latest record
	sources     []source // for each message
	index       map[string]int
	checkpoints []checkpointAt
	deferred    []llm.Message
	started     map[string]*Call
	decided     map[string]*Decision
}

type source struct {
	run  *Run
	turn *Turn
}

type checkpointAt struct {
	*Checkpoint
	messages int // how many came before it
}

// Index returns the position in Messages of the one with that id.
func (c *Conversation) Index(messageID string) (int, bool) {
	i, ok := c.index[messageID]
	return i, ok
}

// Holds reports whether a message is in Messages, or will be once the open
// calls are answered.
func (c *Conversation) Holds(messageID string) bool {
	_, ok := c.index[messageID]
	return ok || slices.ContainsFunc(c.deferred, func(m llm.Message) bool { return m.ID == messageID })
}

// TypedTurn returns the turn that wrote message i if its agent had a signature,
// or else nil.
func (c *Conversation) TypedTurn(i int) *Turn {
	if turn := c.sources[i].turn; turn != nil && turn.Typed {
		return turn
	}
	return nil
}

// HasCheckpoint reports whether there may be messages that a run need not read.
func (c *Conversation) HasCheckpoint() bool { return len(c.checkpoints) > 0 }

// An OpenCall is a call of the last turn that has no result yet.
type OpenCall struct {
	llm.ToolCall
	MessageID string
	Earlier   bool      // an earlier run made it
	Decision  *Decision // nil unless it was put to the caller and answered
	Started   *Call     // nil unless its tool was started
}

// OpenCalls returns the last turn's unanswered calls, in call order.
func (c *Conversation) OpenCalls() []OpenCall {
	turn := len(c.Messages) - 1
	for turn >= 0 && c.Messages[turn].Role == llm.Tool {
		turn--
	}
	if turn < 0 {
		return nil
	}
	answered := map[string]bool{}
	for _, result := range c.Messages[turn+1:] {
		answered[result.CallID] = true
	}
	var open []OpenCall
	for _, call := range c.Messages[turn].Calls() {
		if !answered[call.ID] {
			open = append(open, OpenCall{call, c.Messages[turn].ID, c.sources[turn].run != c.run, c.decided[call.ID], c.started[call.ID]})
		}
	}
	return open
}

func (c *Conversation) apply(run *Run, r Record) {
	if c.run != run { // others read it without a lock while records that are not the conversation's are added
		c.run = run
	}
	switch {
	case r.Input != nil:
		c.add(source{run: run}, r.Input...)
	case r.Deferred != nil:
		c.deferred = append(c.deferred, r.Deferred...)
	case r.Turn != nil:
		c.add(source{run, r.Turn}, r.Turn.Message)
		c.Turns, c.Last, c.started, c.decided = c.Turns+1, r.Turn, nil, nil
		if r.Turn.Usage != nil && r.Turn.Estimate > 0 {
			c.Measured = r.Turn
		}
	case r.Result != nil:
		c.add(source{run: run}, r.Result.Message)
	case r.Call != nil:
		put(&c.started, r.Call.ID, r.Call)
	case r.Decision != nil:
		put(&c.decided, r.Decision.CallID, r.Decision)
	case r.Checkpoint != nil:
		c.checkpoints = append(c.checkpoints, checkpointAt{r.Checkpoint, len(c.Messages)})
	case r.Rewind != nil:
		c.rewind(r.Rewind.After)
	case r.Omission != nil:
		c.Omissions = append(c.Omissions, *r.Omission)
	}
	if c.deferred != nil && len(c.OpenCalls()) == 0 {
		c.add(source{run: run}, c.deferred...)
		c.deferred = nil
	}
}

func put[V any](m *map[string]V, key string, value V) {
	if *m == nil {
		*m = map[string]V{}
	}
	(*m)[key] = value
}

// reserve makes room for n more messages, and for an answer to them.
func (c *Conversation) reserve(n int) {
	if c.index == nil {
		c.index = make(map[string]int, n+1)
	}
	c.sources, c.Messages = slices.Grow(c.sources, n+1), slices.Grow(c.Messages, n+1)
}

func (c *Conversation) add(from source, messages ...llm.Message) {
	c.reserve(len(messages))
	for i, m := range messages {
		c.index[m.ID] = len(c.Messages) + i
		c.sources = append(c.sources, from)
	}
	c.Messages = append(c.Messages, messages...)
}

func (c *Conversation) rewind(after string) {
	c.deferred = nil
	keep := 0 // a message that was not read is older than all that were
	if i, ok := c.index[after]; ok {
		keep = i + 1
	}
	for _, m := range c.Messages[keep:] {
		delete(c.index, m.ID)
	}
	c.Messages, c.sources = slices.Clip(c.Messages[:keep]), c.sources[:keep]
	c.checkpoints = slices.DeleteFunc(c.checkpoints, func(at checkpointAt) bool { return at.messages > keep })
}

// Kept returns the latest checkpoint, which may be nil, and the messages that a model may
// still see: those that the checkpoint keeps, and all after it. The messages that are
// being answered now start at request. The caller may change the slice.
func (c *Conversation) Kept() (checkpoint *Checkpoint, messages []llm.Message, request int) {
	messages = make([]llm.Message, 0, len(c.Messages))
	var lastRun *Run
	take := func(i int) {
		m, run := c.Messages[i], c.sources[i].run
		if m.Role == llm.User && (run != lastRun || messages[len(messages)-1].Role != llm.User) {
			request = len(messages)
		}
		messages, lastRun = append(messages, m), run
	}
	after := 0
	if n := len(c.checkpoints); n > 0 {
		checkpoint, after = c.checkpoints[n-1].Checkpoint, c.checkpoints[n-1].messages
		for _, id := range checkpoint.Keep {
			if i, ok := c.index[id]; ok {
				take(i)
			}
		}
	}
	for i := after; i < len(c.Messages); i++ {
		take(i)
	}
	return checkpoint, messages, request
}

// IDsOf returns the ids of calls.
func IDsOf(calls []llm.ToolCall) (ids []string) {
	for _, call := range calls {
		ids = append(ids, call.ID)
	}
	return ids
}

// IsEmpty reports whether m has nothing that a provider would take as a
// message: no text but spaces, no media and no calls.
func IsEmpty(m llm.Message) bool {
	return !slices.ContainsFunc(m.Parts, func(p llm.Part) bool {
		return p.Type == llm.MediaPart || p.Type == llm.CallPart || p.Type == llm.TextPart && strings.TrimSpace(p.Text) != ""
	})
}
