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

	// Overflow says that the request did not fit the model's context window, or
	// the whole of a limit on tokens per minute.
	Overflow bool
	// TokenLimit is a limit on tokens per minute that the provider named without
	// saying how many the request has. A larger request is an overflow.
	TokenLimit int

	// Refused says that the provider's content policy objected to the request.
	Refused bool
	// Unexplained says that the provider gave a reason that is not recognised. The
	// size or the content of the request may be the cause, or may not.
	Unexplained bool
}

func (e *Error) Error() string { return e.Message }
