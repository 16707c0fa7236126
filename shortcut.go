package freshet

import (
	"context"
	"time"

	"github.com/freshet-run/freshet/internal/socket"
)

const (
	// lonePause is how long after the token before it a token counts as coming alone.
	lonePause = time.Millisecond
	// maxShortcuts is how many listeners a run may have and still write to each
	// itself. The writes to a crowd would slow it until every token came alone.
	maxShortcuts = 4
)

// A shortcut lets the run's goroutine write a token to a listener's connection,
// which is cheaper and sooner than waking the listener to do it. It is for tokens
// that come one at a time: those that come together are better off in the queue,
// where they share a write.
type shortcut struct {
	out  *output
	conn socket.Hurrier

	began time.Time
	last  time.Duration // after began, which takes one look at the clock and not two
	lone  bool          // the last item came alone
}

// newShortcut returns nil unless out writes to a connection that need not wait.
func newShortcut(ctx context.Context, out *output) *shortcut {
	conn := socket.HurrierOf(ctx)
	if conn == nil || out.flush == nil {
		return nil
	}
	return &shortcut{out: out, conn: conn, began: time.Now()}
}

// carry reports whether it has written an item. It touches the output only if the
// way is open, for which the listener must be waiting, with nothing in its queue.
func (s *shortcut) carry(it item, open bool) bool {
	if !open || it.delta == "" {
		s.lone = false
		return false
	}
	now, wasLone := time.Since(s.began), s.lone
	s.lone, s.last = now-s.last > lonePause, now
	if !s.lone || !wasLone || !s.conn.Hurry() {
		return false
	}
	defer s.conn.Relax()
	s.out.emit(it)
	s.out.idle()
	return !s.out.stopped // or else the item wakes the listener to leave
}
