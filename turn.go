package freshet

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// An attempt is one try at a model's turn.
type attempt struct {
	id         string // of the message that it writes
	model      llm.Model
	recall     *recall
	correction []llm.Message // of the last attempt, if that did not fit the signature

	estimate int // of the request's tokens
	draft    *draft
	response llm.Response
	output   jsontext.Value // with a signature
}

// callModel gets the model's next turn into the log, through retries and
// fallbacks. If it fails for good, the log keeps the text that there was.
func (inv *invocation) callModel() (err error) {
	inv.scope.beginStep("step-" + strconv.Itoa(inv.steps()+1))
	policy := retryPolicy{inv: inv}
	model := inv.currentModel()
	for a := (&attempt{id: newID(), model: model, recall: inv.newRecall(model)}); a != nil; {
		if err = inv.try(a); err == nil {
			return inv.keep(a, a.response.Finish)
		}
		a, err = inv.after(a, err, &policy)
	}
	return err
}

// after returns the attempt that follows a failed one, or else why none does.
func (inv *invocation) after(a *attempt, err error, policy *retryPolicy) (*attempt, error) {
	if inv.work.Err() != nil {
		err = context.Cause(inv.work)
	}
	if errors.Is(err, ErrShutdown) {
		inv.add(a.spend(false))
		return nil, err
	}
	failed := inv.model
	wait, again := policy.next(a, err)
	if !again {
		return nil, errors.Join(inv.keep(a, ""), policy.explain(err))
	}

	next := &attempt{id: newID(), model: inv.currentModel(), recall: a.recall, correction: a.correction}
	if inv.model != failed {
		next.recall = inv.newRecall(next.model)
	}
	if invalid, ok := errors.AsType[*invalidReply](err); ok {
		next.correction = invalid.correction()
	}
	if err := inv.commit(a.spend(true)); err != nil {
		return nil, err
	}
	if err := inv.discard(a.draft, next.id); err != nil {
		return nil, err
	}
	inv.publish(customEvent(agui.Retry, map[string]any{"message": err.Error(), "model": next.model.Info().String(), "delayMs": wait.Milliseconds()}))
	if err := sleep(inv.work, wait); err != nil {
		return nil, err
	}
	if err := inv.checkBudget(); err != nil {
		return nil, err
	}
	return next, nil
}

func (inv *invocation) currentModel() llm.Model {
	if inv.model == 0 {
		return inv.agent.Model
	}
	return inv.agent.Fallback[inv.model-1]
}

func (inv *invocation) try(a *attempt) error {
	a.draft = &draft{id: a.id, invocation: inv.id, callID: inv.run.uniqueCallID}
	request, err := inv.request(a)
	if err != nil {
		return err
	}
	closeFields := inv.agent.readAnswer(a, request.OutputSchema != nil)
	a.response, err = inv.stream(a.model, request, a.draft, inv.scope.open(a.draft))
	inv.scope.update(func() {
		if err == nil && a.draft.isEmpty() {
			a.draft.replay(a.response.Parts) // from a model that does not stream
		}
		if err == nil && len(a.draft.calls) == 0 {
			err = closeFields()
		}
		a.draft.end()
	})
	return err
}

// keep stages an attempt as the model's turn. finish is empty if it failed.
func (inv *invocation) keep(a *attempt, finish llm.Finish) error {
	streamed := a.draft.item()
	message := streamed.Message
	if finish != "" {
		message.Parts = slices.Clone(a.response.Parts)
	}
	message.Origin = a.model.Info().Origin

	// Calls take the ids that they were streamed under. They count only if
	// the turn ended cleanly: a cut-off call can look complete.
	calls, converted := 0, false
	if finish == llm.FinishToolCalls || finish == llm.FinishStop {
		for i, part := range message.Parts {
			if part.Type == llm.CallPart {
				id := a.draft.calls[calls].id
				if id != part.Call.ID {
					message.Parts[i].ProviderID = part.Call.ID
				}
				arguments := inv.convertArguments(*part.Call)
				message.Parts[i].Call = &llm.ToolCall{ID: id, Name: part.Call.Name, Arguments: arguments}
				converted = converted || arguments != part.Call.Arguments
				calls++
			}
		}
		if finish = llm.FinishStop; calls > 0 {
			finish = llm.FinishToolCalls
		}
	} else {
		message.Parts = slices.DeleteFunc(message.Parts, func(p llm.Part) bool { return p.Type == llm.CallPart })
	}

	turn := &thread.Turn{Message: message, Finish: finish, Usage: a.usage(), Estimate: a.estimate, Window: a.recall.learntWindow}
	notices := append(inv.leftOut(a.recall), a.response.Notices...)
	if window := a.recall.cutWindow(a.estimate, turn.Usage); window > 0 {
		turn.Window = window
		notices = append(notices, fmt.Sprintf("the server counted %d tokens in a request of about %d, so it has cut the request to its context window; "+
			"start it with a larger window, or send less", turn.Usage.InputTokens, a.estimate))
	}
	if turn.Typed = streamed.Turn.Typed; calls == 0 {
		// Without a whole output, it keeps the text fields as far as they got.
		turn.Output, turn.TextFields = streamed.Turn.Output, streamed.Turn.TextFields
		if a.output != nil {
			turn.Output = a.output
		}
	}
	if finish == "" && len(a.draft.calls) == 0 && len(message.Parts) == 0 {
		inv.add(a.spend(false))
	} else {
		turn.Notices = inv.announce(notices...)
		inv.add(a.recall.records()...)
		inv.add(thread.Record{Turn: turn})
	}
	return inv.withdraw(a.draft, turn, converted)
}

// convertArguments returns a call's arguments with any value of the wrong JSON type
// converted, so that the log, an approver and the tool all see the same.
func (inv *invocation) convertArguments(call llm.ToolCall) string {
	if t := findTool(inv.tools, call.Name); t != nil && !inv.agent.ManualTools {
		if converted, changed := t.ConvertArguments(jsontext.Value(call.Arguments)); changed {
			return string(converted)
		}
	}
	return call.Arguments
}

func (a *attempt) spend(retried bool) thread.Record {
	usage := a.usage()
	return thread.Record{Spend: &thread.Spend{Origin: a.model.Info().Origin, Usage: usage, Free: usage == nil && a.draft.isEmpty(), Retried: retried}}
}

func (a *attempt) usage() *llm.Usage { return a.model.Info().Priced(a.response.Usage) }

// announce tells listeners of the notices that are new in this run, and
// returns them.
func (inv *invocation) announce(notices ...string) (fresh []string) {
	for _, notice := range notices {
		if _, known := inv.run.noticed.LoadOrStore(notice, true); !known {
			fresh = append(fresh, notice)
			inv.publish(customEvent(agui.Notice, map[string]any{"message": notice}))
		}
	}
	return fresh
}

var numberedID = regexp.MustCompile(`^.{0,7}$|[_:-]\d{1,3}$`)

// uniqueCallID returns the provider's id for a call, or a new one where
// clients could confuse it with another: some servers number each turn's
// calls from zero, and some give no ids. The feed's mutex is held.
func (r *runner) uniqueCallID(id string) string {
	if id == "" || r.callIDs[id] || r.hasUnreadCalls && numberedID.MatchString(id) {
		id = "call_" + newID()
	}
	r.callIDs[id] = true
	return id
}
