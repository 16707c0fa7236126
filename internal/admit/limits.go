package admit

import "errors"

// Errors for work that is refused.
var (
	ErrFull        = errors.New("there is no room for another run; try again later")
	ErrTooManyRuns = errors.New("you have as many runs waiting or going on as you may; try again later")
	ErrBusy        = errors.New("the thread is busy with another run")
	ErrShutdown    = errors.New("shutting down; a run that has started carries on after the restart")
)

// Limits bound how much may go on at once. Zero sets no bound.
type Limits struct{ Total, PerUser int }

// Counts tracks how much is going on, in all and for each user. Its zero value is
// ready for use. It is not safe for concurrent use.
type Counts struct {
	total  int
	byUser map[string]int
}

// Check returns [ErrTooManyRuns] or [ErrFull] if one more would exceed the limits.
func (c *Counts) Check(user string, limits Limits) error {
	switch {
	case limits.PerUser > 0 && c.byUser[user] >= limits.PerUser:
		return ErrTooManyRuns
	case limits.Total > 0 && c.total >= limits.Total:
		return ErrFull
	}
	return nil
}

// Add changes a user's count by n, which may be negative.
func (c *Counts) Add(user string, n int) {
	if c.byUser == nil {
		c.byUser = map[string]int{}
	}
	c.total += n
	c.byUser[user] += n
	if c.byUser[user] == 0 {
		delete(c.byUser, user)
	}
}
