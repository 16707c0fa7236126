package lease

import (
	"context"
	"crypto/rand"
	"maps"
	"strconv"
	"strings"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/thread"
)

// A Handler acts on what other processes say about a run that this one owns.
type Handler struct {
	Cancel func()
	// SetRemoteClient says whether the run has a client in another process and, if
	// not, whether the last one closed its stream. It must not wait.
	SetRemoteClient func(present, left bool)
	// Forward sends the run's events to another process until ctx or the run ends.
	Forward func(ctx context.Context, send func(message []byte))
}

type ownedRun struct {
	Handler
	hadClient bool                   // only the polling goroutine uses this
	forwards  map[string]*time.Timer // by topic; a timer ends its forwarding
}

// runName includes the run's start because clients may repeat a run's id.
func runName(threadID string, run *journal.Run) string {
	return journal.Digest(threadID, run.RunID, strconv.FormatInt(run.Started.UnixMilli(), 10))
}

// Own is [Process.Hold] for a run. Until release is called, it also passes on to
// handler what other processes say about the run.
func (p *Process) Own(store thread.Store, threadID string, run *journal.Run, handler Handler) (release func()) {
	name, owned := runName(threadID, run), &ownedRun{Handler: handler}
	p.mu.Lock()
	defer p.mu.Unlock()
	h := p.hold(store)
	h.runs[name] = owned
	if h.unsubscribe == nil {
		h.unsubscribe = subscribe(store, p.ID, func(message []byte) { p.receive(h, message) })
		go p.repeat(h, p.PollInterval(), func(ctx context.Context) { p.deliverSignals(ctx, h) })
	}
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if h.runs[name] == owned {
			delete(h.runs, name)
		}
		p.release(h)
	}
}

func (p *Process) deliverSignals(ctx context.Context, h *holdings) {
	signals, _, err := readNotes(ctx, h.store, signalPrefix)
	if err != nil {
		return // the heartbeat reports a store that is away
	}
	hasClient := map[string]bool{}
	for key := range signals {
		if name, _, ok := strings.Cut(key, clientSignal); ok {
			hasClient[name] = true
		}
	}
	p.mu.Lock()
	runs := maps.Clone(h.runs)
	p.mu.Unlock()
	for name, run := range runs {
		if len(signals) > 0 && signals[name+cancelSignal] {
			run.Cancel()
		}
		if hasClient[name] || run.hadClient {
			run.hadClient = hasClient[name]
			run.SetRemoteClient(run.hadClient, signals[name+leftSignal])
		}
	}
}

// SweepSignals deletes the signals that have expired.
func SweepSignals(ctx context.Context, store thread.Store) error {
	_, err := sweepNotes(ctx, store, signalPrefix)
	return err
}

// RequestCancel asks the owner of a run to cancel it. The request lasts as long as the
// run can, in case that owner dies first.
func (p *Process) RequestCancel(ctx context.Context, store thread.Store, threadID string, run *journal.Run) error {
	name := runName(threadID, run)
	if err := putNote(ctx, store, signalPrefix+name+cancelSignal, max(time.Until(time.UnixMilli(run.Deadline)), p.Timeout)); err != nil {
		return err
	}
	publish(store, run.Lease.Owner, request{Run: name, Cancel: true})
	return nil
}

// CancelRequested reports whether some process has asked to cancel a run.
func CancelRequested(ctx context.Context, store thread.Store, threadID string, run *journal.Run) (bool, error) {
	signals, _, err := readNotes(ctx, store, signalPrefix+runName(threadID, run)+cancelSignal)
	return len(signals) > 0, err
}

// A RemoteClient tells the owner of an attended run that the run has a client here.
type RemoteClient struct {
	Process  *Process
	Store    thread.Store
	ThreadID string

	run, id string // the start and the end of its note's key
	renewed time.Time
}

// Renew says that the client is still there. It writes only now and then.
func (c *RemoteClient) Renew(ctx context.Context, run *journal.Run) {
	if !run.Attended || time.Since(c.renewed) < c.Process.Timeout/3 {
		return
	}
	if c.run == "" {
		c.run, c.id = signalPrefix+runName(c.ThreadID, run), clientSignal+rand.Text()
	}
	c.renewed = time.Now()
	_ = putNote(ctx, c.Store, c.run+c.id, c.Process.Timeout) // reading the run reports a store that is away
}

// Leave takes the client's note away. The owner is told that the client has left only
// if it closed its stream: one that was cut off with this process may come back.
func (c *RemoteClient) Leave(closed bool) {
	if c.run == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), c.Process.Timeout)
	defer cancel()
	if closed {
		_ = putNote(ctx, c.Store, c.run+leftSignal, c.Process.Timeout/2) // or else the run goes on
	}
	_ = c.Store.DeleteNote(ctx, c.run+c.id) // or else it expires
}
