package freshet

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/freshet-run/freshet/llm"
)

const (
	// maxOverflows is how often one step shrinks its history because the provider
	// may have found the request too long. Each time leaves about a third.
	maxOverflows = 6
	// fallbackPatience is the longest Retry-After that is obeyed while there
	// is another model to try.
	fallbackPatience = 30 * time.Second
)

// A retryPolicy decides what follows the failed attempts of one step.
type retryPolicy struct {
	inv                  *invocation
	retries, corrections int     // on the current model
	inquiry              inquiry // likewise
	attempts             int
	backoff              *backoff.ExponentialBackOff
}

// next returns how long to wait before another attempt, moving the run on to
// its next model if this one is no use.
func (p *retryPolicy) next(a *attempt, err error) (wait time.Duration, again bool) {
	inv := p.inv
	if inv.work.Err() != nil {
		return 0, false
	}
	p.attempts++
	hasFallback := inv.model < len(inv.agent.Fallback)
	maxRetries := cmp.Or(inv.agent.MaxRetries, DefaultMaxRetries)
	_, invalid := errors.AsType[*invalidReply](err)
	var failure *llm.Error
	switch {
	case invalid && p.corrections < maxRetries:
		p.corrections++
		return 0, true
	case !errors.As(err, &failure):
	case failure.Overflow || failure.TokenLimit > 0 && a.estimate > failure.TokenLimit:
		if p.inquiry.omitOffenders(inv, a, failure) {
			return 0, true
		}
		if r := a.recall; r.overflows < maxOverflows && r.smallerRoom() > 0 {
			r.overflows, r.ceiling = r.overflows+1, r.smallerRoom()
			return 0, true
		}
	case !failure.Retryable && (failure.Refused || failure.Unexplained):
		if p.inquiry.omitOffenders(inv, a, failure) {
			return 0, true
		}
	case failure.Retryable && p.retries < maxRetries:
		if p.retries++; p.retries == 1 {
			p.backoff = &backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, Multiplier: 2, MaxInterval: 30 * time.Second, RandomizationFactor: 0.25}
			p.backoff.Reset()
		}
		wait = cmp.Or(failure.RetryAfter, p.backoff.NextBackOff())
		if wait < time.Until(time.UnixMilli(inv.run.state.Deadline)) && (wait <= fallbackPatience || !hasFallback) {
			return wait, true
		}
	}
	if hasFallback {
		inv.model, inv.trialRoom = inv.model+1, 0
		p.retries, p.corrections, p.inquiry = 0, 0, inquiry{}
		return 0, true
	}
	// Another model would be sent the whole conversation, so trying less comes last.
	return 0, failure != nil && (failure.Refused || failure.Unexplained) && p.inquiry.tryLess(inv, a)
}

// explain adds to a model's last error what the user cannot see from it.
func (p *retryPolicy) explain(err error) error {
	var failure *llm.Error
	switch {
	case !errors.As(err, &failure):
	case failure.Overflow:
		return fmt.Errorf("%w (the request is too long for the model even without the thread's history)", err)
	case failure.RetryAfter > time.Until(time.UnixMilli(p.inv.run.state.Deadline)):
		return fmt.Errorf("%w (the provider asks to wait %v, longer than the run has left)", err, failure.RetryAfter)
	case p.attempts > 1:
		return fmt.Errorf("%w (tried %d times)", err, p.attempts)
	}
	return err
}
