package llm

import "time"

// An Error is a failed model call, sorted by what the caller can do about it.
type Error struct {
	// Message names the provider, the cause and, where there is one, the fix.
	// It holds no credentials.
	Message string
	Status  int // the HTTP status, if the provider refused the request

	// Retryable says that the same request may succeed later, and RetryAfter
	// how long the provider asked to wait, if it did.
	Retryable  bool
	RetryAfter time.Duration

	// Overflow says that the request did not fit the model's context window.
	Overflow bool
	// Refused says that the provider objected to what the request held, as
	// opposed to its key, its model or the state of the account.
	Refused bool
}

func (e *Error) Error() string { return e.Message }
