package freshet

import (
	"cmp"
	"crypto/rand"
	"errors"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/internal/prompt"
	"github.com/freshet-run/freshet/llm"
)

// A step gets the model's next turn into the log, through retries and fallbacks.
type step struct {
	*invocation
	prompt     *prompt.Builder // for the current model
	retry      retryState
	correction []llm.Message // of the last attempt, if its answer did not fit

	// The rest belongs to the current attempt.
	draft    *live.Draft
	form     answerForm
	parser   answerParser // nil for plain text
	response llm.Response
	output   jsontext.Value // of a typed answer
}

// callModel takes one step. If the model fails for good, the log keeps the text that there was.
func (inv *invocation) callModel() error {
	if err := inv.checkBudget(); err != nil {
		return err
	}
	inv.refreshTools()
	inv.scope.BeginStep("step-" + strconv.Itoa(inv.steps()+1))
	s := &step{invocation: inv}
	if err := s.useModel(inv.model, inv.trialRoom); err != nil {
		return err
	}
	for id := rand.Text(); ; {
		s.response = llm.Response{}
		s.beginDraft(id, s.Agent.answerForm(s.prompt.Request.OutputSchema != nil))
		err := s.attempt()
		if err == nil {
			inv.trialRoom = s.prompt.TrialRoom
			return s.keep(s.response.Finish)
		}
		id = rand.Text()
		if err := s.prepareRetry(err, id); err != nil {
			return err
		}
	}
}

func (s *step) currentModel() llm.Model { return s.Agent.models()[s.model] }

// useModel makes one of the agent's models the current one.
func (s *step) useModel(index, trialRoom int) error {
	s.model = index
	model, memory := s.currentModel(), s.Agent.Memory
	request, examples, err := s.newRequest(model.Info())
	if err != nil {
		return err
	}
	opts := prompt.Options{
		Model: model.Info(), Request: *request, Examples: examples, TrialRoom: trialRoom,
		Memory:    prompt.Memory{None: memory.Type == MemoryNone, Summarise: memory.Type == MemorySummary, Limit: memory.MaxContextTokens, Window: memory.Window},
		Ask:       func(request *llm.Request) (llm.Response, error) { return s.askUnseen(model, request) },
		Compacted: func(value map[string]any) { s.scope.Publish(live.CustomEvent(agui.Compaction, value)) },
	}
	if reporter, ok := model.(llm.WindowReporter); ok {
		opts.ServerWindow = reporter.Window(s.work)
	}
	if s.Agent.Signature != nil {
		opts.Word = s.Agent.wordIfValid
	}
	s.prompt = prompt.New(s.conversation, opts)
	return nil
}

// askUnseen makes a model call that is no turn of the conversation, and stages its usage.
func (s *step) askUnseen(model llm.Model, request *llm.Request) (llm.Response, error) {
	if err := s.checkBudget(); err != nil {
		return llm.Response{}, err
	}
	response, err := s.run.rt.handleModel(s.work, &ModelRequest{s.RunInfo, model, request, func(llm.Delta) {}})
	usage := model.Info().Priced(response.Usage)
	s.scope.Add(journal.Record{Spend: &journal.Spend{Origin: model.Info().Origin, Usage: usage, Free: err != nil && usage == nil}})
	return response, err
}

func (s *step) beginDraft(id string, form answerForm) {
	s.draft, s.form, s.output = s.scope.NewDraft(id, form != plainText), form, nil
	s.parser = s.Agent.newParser(form, s.draft.WriteField)
}

func (s *step) write(delta llm.Delta) {
	s.draft.Write(delta)
	if s.parser != nil && delta.Type == llm.TextPart {
		s.parser.Write(delta.Text)
	}
}

// attempt makes one try at the turn.
func (s *step) attempt() error {
	defer func() { s.draft.End() }()
	request, err := s.prompt.Build(s.correction)
	if err != nil {
		return err
	}
	s.response, err = s.run.rt.handleModel(s.work, &ModelRequest{s.RunInfo, s.currentModel(), request, s.write})
	if _, refused := errors.AsType[*RunError](err); refused && s.work.Err() == nil {
		s.response.Parts = nil // middleware has ended the run, so nothing of this reply is kept
		return errors.Join(s.streamAgain(s.form), err)
	}
	if err != nil {
		return err
	}
	reply, streamed := llm.Message{Parts: s.response.Parts}, s.draft.Turn().Message
	sameTool := func(a, b llm.ToolCall) bool { return a.Name == b.Name }
	if reply.Text() != streamed.Text() || reply.Reasoning() != streamed.Reasoning() || reply.Calls() != nil && !slices.EqualFunc(reply.Calls(), streamed.Calls(), sameTool) {
		// The model does not stream, or middleware has changed its reply.
		if err := s.streamAgain(s.form); err != nil {
			return err
		}
	}
	if reply.Calls() != nil {
		return nil
	}
	if err := s.closeParser(); err != nil {
		return err
	}
	return s.handleAnswer()
}

// streamAgain takes back what has been streamed, and streams the response in its place.
func (s *step) streamAgain(form answerForm) error {
	id := rand.Text()
	s.draft.End()
	if err := s.draft.Discard(id); err != nil {
		return err
	}
	s.beginDraft(id, form)
	for delta := range live.Deltas(s.response.Parts) {
		s.write(delta)
	}
	return nil
}

// closeParser sets the output of a typed answer, or says why there is none.
func (s *step) closeParser() (err error) {
	switch finish := s.response.Finish; {
	case s.parser == nil:
	case finish == llm.FinishStop:
		s.output, err = s.parser.Close()
		if err != nil {
			return &invalidReply{llm.Message{Parts: s.response.Parts}.Text(), s.form, err}
		}
	case finish == llm.FinishLength && (s.form == labelledFields || s.form == jsonFields) && isOneText(s.Agent.Signature.Outputs):
		// An answer without a label is held back to its end, and is still worth having.
		_, _ = s.parser.Close() // for its deltas; the run fails whatever it says
	}
	return nil
}

// handleAnswer passes the answer through middleware, and corrects listeners if that changes it.
func (s *step) handleAnswer() error {
	// A typed answer that was cut short has only its text fields, as far as they got.
	streamed := s.draft.Turn()
	text, form := streamed.Message.Text(), plainText
	if s.parser != nil {
		text, form = cmp.Or(string(s.output), string(streamed.Output)), anyObject
	}
	if text == "" {
		return nil
	}
	changed, refusal := s.run.rt.handleAnswer(s.work, &AnswerRequest{s.RunInfo, text})
	if refusal == nil && changed == text {
		return nil
	}
	if refusal == nil && form == anyObject && (jsontext.Value(changed).Kind() != '{' || !jsontext.Value(changed).IsValid()) {
		refusal = errors.New("answer middleware returned a typed answer that is not a JSON object")
	}
	// The reasoning goes too, since it may say what the answer said.
	s.response.Parts = nil
	if refusal == nil {
		s.response.Parts = []llm.Part{{Text: changed}}
	}
	if err := s.streamAgain(form); err != nil {
		return err
	}
	if refusal != nil {
		end := endFor(refusal)
		return &RunError{FinishReason(end.Reason), end.Error}
	}
	return s.closeParser()
}

// keep stages the attempt as the model's turn. finish is empty if the attempt failed.
func (s *step) keep(finish llm.Finish) error {
	s.draft.End()
	turn := s.draft.Turn()
	message, streamed := &turn.Message, turn.Message.Calls()
	if finish == "" && len(message.Parts) == 0 {
		s.scope.Add(s.spend(false))
		return nil
	}
	if finish != "" {
		message.Parts = slices.Clone(s.response.Parts)
	}
	// Calls count only if the turn ended cleanly: one that was cut off can look complete.
	switch {
	case finish != llm.FinishToolCalls && finish != llm.FinishStop:
		message.Parts = slices.DeleteFunc(message.Parts, func(p llm.Part) bool { return p.Type == llm.CallPart })
	case message.Calls() != nil:
		finish = llm.FinishToolCalls
	default:
		finish = llm.FinishStop
	}
	for i := range message.Parts {
		if part := &message.Parts[i]; part.Type == llm.CallPart {
			// A call takes the id under which it was streamed.
			if part.Call.ID != streamed[0].ID {
				part.ProviderID = part.Call.ID
			}
			part.Call, streamed = &llm.ToolCall{ID: streamed[0].ID, Name: part.Call.Name, Arguments: s.convertArguments(part.Call)}, streamed[1:]
		}
	}

	// Without a whole output, a typed turn keeps its text fields as far as they got.
	if finish == llm.FinishToolCalls {
		turn.Output, turn.TextFields = nil, nil
	} else if s.output != nil {
		turn.Output = s.output
	}
	turn.Finish, turn.Usage, message.Origin = finish, s.prompt.Model.Priced(s.response.Usage), s.prompt.Model.Origin
	records, notices := s.prompt.Accepted(turn)
	turn.Notices = s.scope.Announce(slices.Concat(s.run.record.Notices, notices, s.response.Notices))
	s.scope.Add(append(records, journal.Record{Turn: turn})...)
	return s.draft.Correct(turn)
}

// convertArguments returns a call's arguments with any value of the wrong JSON type
// converted, so that the log, an approver and the tool all see the same.
func (s *step) convertArguments(call *llm.ToolCall) string {
	if t := findTool(s.tools, call.Name); t != nil && !s.Agent.ManualTools {
		if converted, changed := t.ConvertArguments(jsontext.Value(call.Arguments)); changed {
			return string(converted)
		}
	}
	return call.Arguments
}
