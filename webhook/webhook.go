// Package webhook posts the AG-UI events of an agent's runs to a URL: in
// batches, in order, signed, and at least once.
//
//	hook, err := webhook.New("https://ops.example/agent-events", &webhook.Options{Secret: secret})
//	agent.Observer = hook
//	defer hook.Close(ctx)
//
// A run never waits for its webhook. Each batch is kept in the thread's store
// before it is posted, so delivery outlasts a dead receiver and a crash. A
// long-lived program calls [Maintain], which resumes unfinished deliveries.
package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/semaphore"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/lease"
	"github.com/freshet-run/freshet/internal/storekey"
	"github.com/freshet-run/freshet/thread"
)

const (
	// releaseTime is how long a closing webhook goes on storing its outboxes.
	releaseTime = 3 * time.Second
	// maxForgotten is how many tallies are kept for runs whose store keeps nothing.
	maxForgotten = 4096
)

var errClosed = errors.New("the webhook is closed")

// A Webhook is a [freshet.Observer] that delivers to one URL. It is safe for
// concurrent use, and agents may share one.
type Webhook struct {
	opts      Options
	receiver  *receiver
	throttle  throttle
	process   *lease.Process            // keeps a heartbeat in each store that has a sender
	forgotten *lru.Cache[string, tally] // by outbox prefix

	// Closing ends posting first, and storing a little later.
	posting, storing         context.Context
	stopPosting, stopStoring context.CancelFunc
	work                     sync.WaitGroup

	mu      sync.Mutex
	senders map[string]*sender   // by epoch
	writers map[outboxID]*sender // the latest sender that has begun on each outbox
	adopted int                  // how many of the senders were started by sweeps
	closed  bool
}

// An outboxID identifies an outbox among those of all stores.
type outboxID struct {
	store  storekey.Key
	prefix string
}

// New returns a webhook, or a [*freshet.SettingError]. It opens nothing, and
// needs no clean-up while it has nothing to deliver. opts may be nil.
func New(url string, opts *Options) (*Webhook, error) {
	w := &Webhook{opts: cmp.Or(opts, &Options{}).withDefaults(), senders: map[string]*sender{}, writers: map[outboxID]*sender{}}
	receiver, err := newReceiver(url, &w.opts)
	if err := cmp.Or(err, w.opts.check()); err != nil {
		return nil, err
	}
	w.receiver = receiver
	w.throttle = throttle{requests: semaphore.NewWeighted(maxRequests), probeInterval: w.opts.RetryDelay / 2}
	w.process = lease.NewProcess(w.opts.HeartbeatTimeout, w.opts.Logger)
	w.process.HeartbeatPrefix = heartbeatPrefix
	w.forgotten, _ = lru.New[string, tally](maxForgotten) // it fails only for a size below 1
	w.storing, w.stopStoring = context.WithCancel(context.Background())
	w.posting, w.stopPosting = context.WithCancel(w.storing)
	return w, nil
}

// Observe implements [freshet.Observer].
func (w *Webhook) Observe(ctx context.Context, run *freshet.Run, past []agui.Event) (freshet.Observation, error) {
	s := w.newSender(run.Store(), marker{origin: originOf(run), Observed: time.Now()}, newEpoch(""))
	s.run, s.past = run, past
	if err := w.launch(ctx, s); err != nil {
		return nil, err
	}
	return s, nil
}

func originOf(run *freshet.Run) origin {
	return origin{ThreadID: run.ThreadID, RunID: run.ID, Agent: run.Agent}
}

func (w *Webhook) newSender(store thread.Store, m marker, epoch string) *sender {
	s := &sender{
		hook: w, id: outboxID{storekey.Of(store), m.outbox()}, marker: m, outbox: outbox{store: store, prefix: m.outbox(), epoch: epoch},
		queue: queue{joinsDeltas: w.opts.Level != Verbose, wake: make(chan struct{}, 1)},
		begun: make(chan struct{}), closed: make(chan struct{}), done: make(chan struct{}),
		reports: make(chan chan tally), tryNow: make(chan struct{}, 1),
	}
	s.stream = stream{opts: &w.opts, head: &s.outbox.head, held: map[pieceID]*heldPiece{}}
	return s
}

// launch stores a sender's marker and starts its goroutine.
func (w *Webhook) launch(ctx context.Context, s *sender) error {
	if err := w.register(s); err != nil {
		return err
	}
	s.marker.Owner, s.marker.Until = w.process.ID, time.Now().Add(w.opts.HeartbeatTimeout)
	if err := s.mark(ctx, &s.marker); err != nil {
		w.unregister(s)
		return fmt.Errorf("%w: %w", thread.ErrStore, err)
	}
	go func() {
		defer w.unregister(s)
		s.work(w.storing)
	}()
	return nil
}

func (w *Webhook) register(s *sender) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return errClosed
	}
	w.work.Add(1)
	s.posting, s.stop = context.WithCancel(w.posting)
	s.stopHeartbeat = w.process.Hold(s.outbox.store)
	w.senders[s.outbox.epoch] = s
	if s.adopted {
		w.adopted++
	}
	return nil
}

func (w *Webhook) unregister(s *sender) {
	s.stop()
	s.stopHeartbeat()
	s.queue.abandon()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.writers[s.id] == s {
		delete(w.writers, s.id)
	}
	delete(w.senders, s.outbox.epoch)
	if s.adopted {
		w.adopted--
	}
	close(s.done)
	w.work.Done()
}

// writerOf returns the sender that writes an outbox in this process, or nil.
func (w *Webhook) writerOf(store thread.Store, of origin) *sender {
	id := outboxID{storekey.Of(store), of.outbox()}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.writers[id]
}

// Wait waits until a run's events are delivered or parked, or until ctx ends. It returns how
// far their delivery has got.
func (w *Webhook) Wait(ctx context.Context, run *freshet.Run) *freshet.Streaming {
	if s := w.writerOf(run.Store(), originOf(run)); s != nil {
		select {
		case <-s.done:
		case <-ctx.Done():
		}
	}
	return w.Report(context.WithoutCancel(ctx), run)
}

// Close waits until all deliveries are done or parked. If ctx ends first, it leaves the rest
// in the store for the next sweep, which takes at most three seconds more, and returns ctx's
// error. Call it after the runtime's Shutdown and before closing the store. Afterwards the
// agent starts no run.
func (w *Webhook) Close(ctx context.Context) error {
	w.mu.Lock()
	w.closed = true
	w.mu.Unlock()
	defer w.stopStoring()
	idle := make(chan struct{})
	go func() {
		w.work.Wait()
		w.process.Wait()
		close(idle)
	}()
	select {
	case <-idle:
		return nil
	case <-ctx.Done():
	}
	w.stopPosting()
	defer time.AfterFunc(releaseTime, w.stopStoring).Stop()
	w.work.Wait()
	select {
	case <-idle:
	case <-w.storing.Done(): // a heartbeat that could not be deleted expires
	}
	return ctx.Err()
}
