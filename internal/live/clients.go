package live

import (
	"time"

	"github.com/freshet-run/freshet/internal/journal"
)

// clients tracks whether an attended run has anyone listening. To a server, pressing
// Stop and reloading the page look alike. So a run whose last client has left is
// detached: it starts no tools, and waits a while for a client before it gives up.
type clients struct {
	remote bool          // there is one in another process
	back   chan struct{} // set while the run is detached, and closed when it no longer is
	grace  *time.Timer
}

func (c *clients) stopWaiting() {
	if c.back != nil {
		c.grace.Stop()
		close(c.back)
		c.back = nil
	}
}

func (r *Run) awaitClient() {
	r.clients.back, r.clients.grace = make(chan struct{}), time.AfterFunc(r.opts.Grace, r.opts.Abandon)
}

// Detached returns nil unless the run is detached. The channel is closed when that ends.
func (r *Run) Detached() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.clients.back
}

// detachIfAlone detaches an attended run that has no client left, and reports whether it did.
func (r *Run) detachIfAlone() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.log.Run().Attended || r.ending || r.clients.back != nil || r.clients.remote || len(r.listeners) > 0 {
		return false
	}
	r.log.Add(journal.Record{Detached: new(true)})
	r.awaitClient()
	return true
}

func (r *Run) clientLeft() {
	r.awaitBegin()
	if r.detachIfAlone() {
		_ = r.Commit() // a failure stops the run
		r.opts.Detach()
	}
}

// clientCame is called with the run locked. The client does not wait for the store.
func (r *Run) clientCame() {
	if r.clients.back != nil && !r.ending {
		r.clients.stopWaiting()
		r.log.Add(journal.Record{Detached: new(false)})
		go r.Commit() //nolint:errcheck // a failure stops the run
	}
}

// SetRemoteClient says whether the run has a client in another process and, if not,
// whether the last one closed its stream.
func (r *Run) SetRemoteClient(present, left bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if present {
		r.clientCame()
	} else if left && r.clients.remote {
		go r.clientLeft()
	}
	r.clients.remote = present
}
