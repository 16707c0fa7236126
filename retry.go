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
	// maxOverflows is how often one step compacts because the provider found
	// the request too long. Each time leaves about a third.
	maxOverflows = 4
	// fallbackPatience is the longest Retry-After that is obeyed while there
	// is another model to try.
	fallbackPatience = 30 * time.Second
)

// A retryPolicy decides what follows the failed attempts of one step.
type retryPolicy struct {
	inv                             *invocation
	retries, overflows, corrections int // on the current model
	attempts                        int
	backoff                         *backoff.ExponentialBackOff
}

// next returns how long to wait before another attempt, moving the run on to
// its next model if this one is no use.
func (p *retryPolicy) next(err error) (wait time.Duration, again bool) {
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
	case failure.Overflow && p.overflows < maxOverflows && inv.canShrink():
		p.overflows++
		return 0, true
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
		inv.model, p.retries, p.overflows, p.corrections = inv.model+1, 0, 0, 0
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
	case failure.RetryAfter > time.Until(time.UnixMilli(p.inv.run.state.Deadline)):
		return fmt.Errorf("%w (the provider asks to wait %v, longer than the run has left)", err, failure.RetryAfter)
	case p.attempts > 1:
		return fmt.Errorf("%w (tried %d times)", err, p.attempts)
	}
	return err
}
