package intake

import (
	"bytes"
	"cmp"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
)

// Check reports why a change cannot start a run on a thread that is idle or waiting.
func (c *Change) Check(log *journal.Log) error {
	return cmp.Or(checkAnswers(log, c.input.Results), c.checkInterrupts(log))
}

// Replace puts other messages in the place of the new ones. A client that sent its own
// then holds a copy that has drifted.
func (c *Change) Replace(messages []llm.Message) {
	c.Messages = messages
	if len(c.input.Messages) > 0 {
		c.held = c.input.Messages
	}
}

// Stage opens a run with what its input brings. It returns the thread's state if the
// caller needs a snapshot of it.
func (c *Change) Stage(log *journal.Log, start *journal.Start, lease journal.Record) (jsontext.Value, error) {
	isNew := !log.Exists()
	start.Notices = c.notices
	if err := c.stageMessages(log, start, lease); err != nil {
		return nil, err
	}
	return stageState(log, c.input, isNew)
}

// Unseen returns the results that the caller brought outside its own messages. No
// listener has seen those.
func (c *Change) Unseen() []llm.Message {
	if len(c.input.Results) == 0 {
		return nil
	}
	return leadingResults(c.Messages)
}

// Drifted returns, once the change is staged, the client's copy of the conversation if
// that differs from the thread, or else nil.
func (c *Change) Drifted(log *journal.Log) []llm.Message {
	if c.held != nil && drifted(log, c.held) {
		return c.held
	}
	return nil
}

func (c *Change) stageMessages(log *journal.Log, start *journal.Start, lease journal.Record) error {
	answers := leadingResults(c.Messages)
	rest := c.Messages[len(answers):]
	var deferred []llm.Message
	if len(c.decisions) > 0 {
		deferred, rest = slices.DeleteFunc(slices.Clone(rest), func(m llm.Message) bool { return m.Role != llm.User }), nil
		if start.Tools == nil {
			start.Tools = log.Run().Tools // the step's other calls may be to them
		}
	}
	log.Add(journal.Record{Start: start}, lease)
	if c.rewind != nil {
		log.Add(journal.Record{Rewind: c.rewind})
	}
	log.Add(c.decisions...)
	for _, messages := range [][]llm.Message{answers, rest} {
		if len(messages) > 0 {
			log.Add(journal.Record{Input: messages})
		}
		// This also keeps a call that a client made up from ever being run.
		if len(c.decisions) == 0 {
			log.CloseCalls("", "the call was not answered")
		}
	}
	if len(deferred) > 0 {
		log.Add(journal.Record{Deferred: deferred})
	}

	for _, m := range slices.Backward(log.Messages) {
		if m.Role != llm.Assistant || len(c.decisions) > 0 {
			return nil
		}
		if !journal.IsEmpty(m) {
			break
		}
	}
	return errEmptyPrompt
}

// stageState takes in the state that an input brings, where that counts. It
// returns the thread's state if the caller needs a snapshot of it.
func stageState(log *journal.Log, in *Input, isNew bool) (jsontext.Value, error) {
	state, err := log.State()
	if err != nil {
		return nil, err
	}
	isCopy := len(in.Messages) > 0
	var given map[string]jsontext.Value
	malformed := len(in.State) > 0 && jsonx.Unmarshal(in.State, &given) != nil
	if malformed && !isCopy {
		return nil, Invalidf("state must be a JSON object")
	}
	// An empty state is what a client sends that has just loaded; it erases nothing.
	if len(given) > 0 && (!isCopy || isNew || in.ClientHistory) {
		members := map[string]jsontext.Value{}
		if !isCopy {
			_ = jsonx.Unmarshal(state, &members) // it is always an object
		}
		maps.Copy(members, given)
		changed, err := journal.EncodeState(members)
		if err != nil {
			return nil, Invalidf("%v", err)
		}
		if !bytes.Equal(changed, state) {
			log.Add(journal.Record{State: &journal.State{Value: changed}})
			return nil, nil // the record makes its own snapshot
		}
	}
	if len(given) == 0 && !malformed && string(state) == "{}" {
		return nil, nil
	}
	return state, nil
}
