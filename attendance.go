package freshet

import (
	"time"

	"github.com/freshet-run/freshet/thread"
)

// attendance tracks whether anyone is watching an attended run. Stop and reload
// look alike to a server, so a run whose last client has left holds back its
// tools and waits a while before it gives up. runner.mu guards it.
type attendance struct {
	watchedRemotely bool
	back            chan struct{} // not nil while detached; closed when a client rejoins
	grace           *time.Timer
}

func (a *attendance) stop() {
	if a.back != nil {
		a.grace.Stop()
		close(a.back)
		a.back = nil
	}
}

// clientLeft detaches the run if that was its last client.
func (r *runner) clientLeft() {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.state.Attended || r.attendance.back != nil || r.attendance.watchedRemotely || r.feed.hasListeners() || r.unwritable != nil {
		return
	}
	r.log.Add(thread.Record{Detached: new(true)})
	r.awaitClient()
	_ = r.commitLocked() // a failure stops the run

	// A message that is waiting for the thread can now cancel the run.
	r.rt.changeSlot(r.key, func(*slot) {})
}

func (r *runner) awaitClient() {
	r.attendance.back = make(chan struct{})
	r.attendance.grace = time.AfterFunc(r.rt.opts.DisconnectGrace, func() { r.stop(errAbandoned) })
}

// clientCame is called with r.mu held.
func (r *runner) clientCame() {
	if r.attendance.back != nil {
		r.attendance.stop()
		r.log.Add(thread.Record{Detached: new(false)})
		_ = r.commitLocked() // a failure stops the run
	}
}

// setWatchedRemotely records whether a client of another process is watching,
// and whether one has closed its stream.
func (r *runner) setWatchedRemotely(watched, closed bool) {
	r.mu.Lock()
	left := r.attendance.watchedRemotely && !watched && closed
	if r.attendance.watchedRemotely = watched; watched {
		r.clientCame()
	}
	r.mu.Unlock()
	if left {
		r.clientLeft()
	}
}

func (r *runner) isDetached() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.attendance.back != nil
}
