package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

const (
	// maxOverflows is how often one step compacts because the provider found
	// the request too long. Each time leaves about a third.
	maxOverflows = 4
	// fallbackPatience is the longest Retry-After that is obeyed while there
	// is another model to try.
	fallbackPatience = 30 * time.Second
)

// An attempt is one try at a model's turn.
type attempt struct {
	id        string // of the message that it writes
	model     llm.Model
	overflows int // how often the step's request has been too long

	estimate int // of the request's tokens
	draft    *draft
	response llm.Response
}

// callModel gets the model's next turn into the log, through retries and
// fallbacks. If it fails for good, the log keeps the text that there was.
func (r *runner) callModel() error {
	r.feed.beginStep("step-" + strconv.Itoa(r.state.Turns+1))
	policy := retryPolicy{r: r}
	a := &attempt{id: newID(), model: r.currentModel()}
	for {
		err := r.try(a)
		if err == nil {
			return r.keep(a, a.response.Finish)
		}
		if r.work.Err() != nil {
			err = context.Cause(r.work)
		}
		if errors.Is(err, ErrShutdown) {
			r.add(a.spend(false))
			return err
		}
		wait, again := policy.next(err)
		if !again {
			return errors.Join(r.keep(a, ""), policy.explain(err))
		}

		next := &attempt{id: newID(), model: r.currentModel(), overflows: policy.overflows}
		if err := r.commit(a.spend(true)); err != nil {
			return err
		}
		if err := r.discard(a.draft, next.id); err != nil {
			return err
		}
		r.feed.publish(customEvent(agui.Retry, map[string]any{"message": err.Error(), "model": next.model.Info().String(), "delayMs": wait.Milliseconds()}))
		if err := sleep(r.work, wait); err != nil {
			return err
		}
		a = next
	}
}

func (r *runner) currentModel() llm.Model {
	if r.model == 0 {
		return r.agent.Model
	}
	return r.agent.Fallback[r.model-1]
}

func (r *runner) try(a *attempt) error {
	a.draft = &draft{id: a.id, callID: r.uniqueCallID}
	request, err := r.request(a)
	if err != nil {
		return err
	}
	r.feed.open(a.draft)
	a.response, err = a.model.Stream(r.work, request, r.feed.write)
	if err == nil && a.draft.isEmpty() {
		replay(a.response.Parts, r.feed.write) // from a model that does not stream
	}
	r.feed.endDraft()
	return err
}

// keep stages an attempt as the model's turn. finish is empty if it failed.
func (r *runner) keep(a *attempt, finish llm.Finish) error {
	message := a.draft.message()
	if finish != "" {
		message.Parts = slices.Clone(a.response.Parts)
	}
	message.Origin = a.model.Info().Origin

	// Calls take the ids that they were streamed under. They count only if
	// the turn ended cleanly: a cut-off call can look complete.
	calls := 0
	if finish == llm.FinishToolCalls || finish == llm.FinishStop {
		for i, part := range message.Parts {
			if part.Type == llm.CallPart {
				message.Parts[i].Call = &llm.ToolCall{ID: a.draft.calls[calls].id, Name: part.Call.Name, Arguments: part.Call.Arguments}
				calls++
			}
		}
		if finish = llm.FinishStop; calls > 0 {
			finish = llm.FinishToolCalls
		}
	} else {
		message.Parts = slices.DeleteFunc(message.Parts, func(p llm.Part) bool { return p.Type == llm.CallPart })
	}

	if finish == "" && len(message.Parts) == 0 {
		r.add(a.spend(false))
	} else {
		r.add(thread.Record{Turn: &thread.Turn{
			Message: message, Finish: finish, Usage: a.usage(), Estimate: a.estimate, Notices: r.announce(a.response.Notices...),
		}})
	}
	if calls < len(a.draft.calls) {
		return r.withdrawCalls(a.draft, message)
	}
	return nil
}

func (a *attempt) spend(retried bool) thread.Record {
	usage := a.usage()
	return thread.Record{Spend: &thread.Spend{Origin: a.model.Info().Origin, Usage: usage, Free: usage == nil && a.draft.isEmpty(), Retried: retried}}
}

func (a *attempt) usage() *llm.Usage { return priced(a.response.Usage, a.model) }

// priced returns usage with its cost, if that is known.
func priced(usage *llm.Usage, model llm.Model) *llm.Usage {
	price := model.Info().Price
	if usage == nil || usage.CostUSD != nil || price == nil {
		return usage
	}
	withCost := *usage
	withCost.CostUSD = new(price.Cost(*usage))
	return &withCost
}

// announce tells listeners of the notices that are new in this run, and
// returns them.
func (r *runner) announce(notices ...string) (fresh []string) {
	for _, notice := range notices {
		if r.noticed == nil {
			r.noticed = map[string]bool{}
		}
		if !r.noticed[notice] {
			r.noticed[notice], fresh = true, append(fresh, notice)
			r.feed.publish(customEvent(agui.Notice, map[string]any{"message": notice}))
		}
	}
	return fresh
}

// uniqueCallID returns the provider's id for a call, or a new one where
// clients could confuse it with another: some servers number each turn's
// calls from zero, and some give no ids.
func (r *runner) uniqueCallID(id string) string {
	if r.callIDs == nil {
		r.callIDs = map[string]bool{"": true}
		for _, m := range r.log.Messages {
			for _, call := range m.Calls() {
				r.callIDs[call.ID] = true
			}
		}
	}
	const shortestRandomID = 8
	if r.callIDs[id] || len(id) < shortestRandomID && r.log.HasCheckpoint() {
		id = "call_" + newID()
	}
	r.callIDs[id] = true
	return id
}

// A retryPolicy decides what follows the failed attempts of one step.
type retryPolicy struct {
	r                  *runner
	retries, overflows int // on the current model
	attempts           int
	backoff            *backoff.ExponentialBackOff
}

// next returns how long to wait before another attempt, moving the run on to
// its next model if this one is no use.
func (p *retryPolicy) next(err error) (wait time.Duration, again bool) {
	r := p.r
	if r.work.Err() != nil {
		return 0, false
	}
	p.attempts++
	hasFallback := r.model < len(r.agent.Fallback)
	var failure *llm.Error
	switch {
	case !errors.As(err, &failure):
	case failure.Overflow && p.overflows < maxOverflows && r.canShrink():
		p.overflows++
		return 0, true
	case failure.Retryable && p.retries < cmp.Or(r.agent.MaxRetries, DefaultMaxRetries):
		if p.retries++; p.retries == 1 {
			p.backoff = &backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, Multiplier: 2, MaxInterval: 30 * time.Second, RandomizationFactor: 0.25}
			p.backoff.Reset()
		}
		wait = cmp.Or(failure.RetryAfter, p.backoff.NextBackOff())
		if wait < time.Until(time.UnixMilli(r.state.Deadline)) && (wait <= fallbackPatience || !hasFallback) {
			return wait, true
		}
	}
	if hasFallback {
		r.model, p.retries, p.overflows = r.model+1, 0, 0
	}
	return 0, hasFallback
}

// explain adds to a model's last error what the user cannot see from it.
func (p *retryPolicy) explain(err error) error {
	var failure *llm.Error
	switch {
	case !errors.As(err, &failure):
	case failure.Overflow:
		return fmt.Errorf("%w (the request is too long for the model even without the thread's history)", err)
	case failure.RetryAfter > time.Until(time.UnixMilli(p.r.state.Deadline)):
		return fmt.Errorf("%w (the provider asks to wait %v, longer than the run has left)", err, failure.RetryAfter)
	case p.attempts > 1:
		return fmt.Errorf("%w (tried %d times)", err, p.attempts)
	}
	return err
}

// isRefusal reports whether the provider objected to what the request held.
func isRefusal(err *llm.Error) bool {
	return !err.Retryable && slices.Contains([]int{http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnsupportedMediaType, http.StatusUnprocessableEntity}, err.Status)
}
