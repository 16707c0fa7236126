package wire

import (
	"io"
	"sync"
	"sync/atomic"
	"time"
)

// notWaiting is a watch's waitingSince between reads, so that a slow consumer
// is not taken for a silent provider.
const notWaiting = -1

// A watch reads a response's body, and cancels the request when one wait for
// the provider has gone on too long. A read only notes the time: the timer is
// left alone until it fires, and then set for what remains.
type watch struct {
	source io.Reader
	ended  bool

	start        time.Time
	waitingSince atomic.Int64 // as a Duration after start
	cancel       func()

	mu       sync.Mutex
	timer    *time.Timer
	limit    time.Duration
	deadline bool
	fired    bool
	stopped  bool
}

// startWatch returns a watch whose first wait, for the headers, has begun.
func startWatch(limit time.Duration, cancel func()) *watch {
	w := &watch{start: time.Now(), limit: limit, cancel: cancel}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer = time.AfterFunc(limit, w.check)
	return w
}

func (w *watch) Read(p []byte) (int, error) {
	w.waitingSince.Store(int64(time.Since(w.start)))
	n, err := w.source.Read(p)
	w.waitingSince.Store(notWaiting)
	w.ended = err != nil
	return n, err
}

func (w *watch) check() {
	w.mu.Lock()
	defer w.mu.Unlock()
	var waited time.Duration
	if since := w.waitingSince.Load(); since != notWaiting {
		waited = time.Since(w.start) - time.Duration(since)
	}
	switch {
	case w.stopped:
	case w.deadline || waited >= w.limit:
		w.fired = true
		w.cancel()
	default:
		w.timer.Reset(w.limit - waited)
	}
}

// endWithin allows the rest of the body this long, however much keeps coming.
func (w *watch) endWithin(limit time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.deadline = true
	w.timer.Reset(limit)
}

func (w *watch) expired() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.fired
}

func (w *watch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
}
