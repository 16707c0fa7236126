package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/live"
	"github.com/freshet-run/freshet/internal/prompt"
	"github.com/freshet-run/freshet/llm"
)

// fallbackPatience is the longest Retry-After that is obeyed while there is another model to try.
const fallbackPatience = 30 * time.Second

// retryState is what a step remembers of its failed attempts.
type retryState struct {
	attempts             int
	retries, corrections int // on the current model
	backoff              backoff.ExponentialBackOff

	// Another model is sent the whole conversation, so it is tried before less is sent to
	// the first that failed without a known cause. doubted is that model's prompt.
	doubted      *prompt.Builder
	doubtedModel int
	lastResort   bool // the step has gone back to that model
}

// prepareRetry ends a failed attempt and waits for the next, whose message will have
// nextID. If there is to be none, it returns why.
func (s *step) prepareRetry(err error, nextID string) error {
	if s.work.Err() != nil {
		err = context.Cause(s.work)
	}
	if errors.Is(err, ErrShutdown) {
		s.scope.Add(s.spend(false))
		return err
	}
	s.retry.attempts++
	spend := s.spend(true)
	wait, again := s.retryModel(err)
	if !again && !s.changeModel(err) {
		_ = s.handleAnswer() // a refusal empties the draft, and the run ends with the first failure
		return errors.Join(s.keep(""), s.explain(err))
	}

	s.scope.Add(spend)
	if err := s.run.Commit(); err != nil {
		return err
	}
	if err := s.draft.Discard(nextID); err != nil {
		return err
	}
	s.scope.Publish(live.CustomEvent(agui.Retry, map[string]any{"message": err.Error(), "model": s.prompt.Model.String(), "delayMs": wait.Milliseconds()}))
	if err := sleep(s.work, wait); err != nil {
		return err
	}
	return s.checkBudget()
}

// spend returns the record of an attempt that leaves no turn.
func (s *step) spend(retried bool) journal.Record {
	usage := s.prompt.Model.Priced(s.response.Usage)
	free := usage == nil && len(s.draft.Turn().Message.Parts) == 0
	return journal.Record{Spend: &journal.Spend{Origin: s.prompt.Model.Origin, Usage: usage, Free: free, Retried: retried}}
}

func (s *step) hasFallback() bool { return s.model < len(s.Agent.Fallback) && !s.retry.lastResort }

// retryModel reports whether the current model is worth another attempt, and after what wait.
func (s *step) retryModel(err error) (wait time.Duration, again bool) {
	maxRetries := cmp.Or(s.Agent.MaxRetries, DefaultMaxRetries)
	if invalid, ok := errors.AsType[*invalidReply](err); ok {
		s.correction = invalid.correction()
		s.retry.corrections++
		return 0, s.retry.corrections <= maxRetries
	}
	failure, ok := errors.AsType[*llm.Error](err)
	switch {
	case !ok:
		return 0, false
	case failure.Overflow || s.prompt.Exceeds(failure.TokenLimit) && s.retry.retries >= min(maxRetries, 1):
		return 0, s.prompt.OmitOffenders(failure) || s.prompt.Shrink()
	case !failure.Retryable:
		return 0, (failure.Refused || failure.Unexplained) && s.prompt.OmitOffenders(failure)
	case s.retry.retries >= maxRetries:
		return 0, false
	}
	if s.retry.retries == 0 {
		s.retry.backoff = backoff.ExponentialBackOff{InitialInterval: 500 * time.Millisecond, Multiplier: 2, MaxInterval: 30 * time.Second, RandomizationFactor: 0.25}
		s.retry.backoff.Reset()
	}
	s.retry.retries++
	wait = cmp.Or(failure.RetryAfter, s.retry.backoff.NextBackOff())
	if wait >= time.Until(s.run.deadline()) || wait > fallbackPatience && s.hasFallback() {
		return 0, false
	}
	return wait, true
}

// changeModel moves the step on to a fallback model or, when there is none left, to
// sending less of the conversation. It reports whether there is anything left to try.
func (s *step) changeModel(err error) bool {
	if _, final := errors.AsType[*RunError](err); final || s.work.Err() != nil {
		return false
	}
	failure, ok := errors.AsType[*llm.Error](err)
	doubted := ok && s.prompt.MayHaveCaused(failure)
	if doubted && s.retry.doubted == nil {
		s.retry.doubted, s.retry.doubtedModel = s.prompt, s.model
	}
	switch {
	case s.hasFallback():
		s.retry.retries, s.retry.corrections = 0, 0
		return s.useModel(s.model+1, 0) == nil
	case doubted && s.prompt.TryLess():
		return true
	case s.retry.doubted != nil && s.retry.doubted != s.prompt && s.retry.doubted.TryLess():
		s.prompt, s.model, s.retry.lastResort = s.retry.doubted, s.retry.doubtedModel, true
		return true
	}
	return false
}

// explain adds to a model's last error what the user cannot see from it.
func (s *step) explain(err error) error {
	switch failure, ok := errors.AsType[*llm.Error](err); {
	case !ok:
	case failure.Overflow:
		return fmt.Errorf("%w (the request is too long for the model even without the thread's history)", err)
	case failure.RetryAfter > time.Until(s.run.deadline()):
		return fmt.Errorf("%w (the provider asks to wait %v, longer than the run has left)", err, failure.RetryAfter)
	case s.retry.attempts > 1:
		return fmt.Errorf("%w (tried %d times)", err, s.retry.attempts)
	}
	return err
}
