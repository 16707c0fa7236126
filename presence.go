package freshet

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/freshet-run/freshet/internal/lapse"
	"github.com/freshet-run/freshet/thread"
)

// Processes speak to each other through lapsing notes in the store.
const (
	heartbeatPrefix = "owner/"  // then the runtime's id
	signalPrefix    = "signal/" // then a digest of the run, and "/cancel", "/left" or "/watch-ID"
)

// A presence is a runtime's part in one store. While it has runs there, it
// keeps one heartbeat for all of them and looks for signals to them.
type presence struct {
	rt         *Runtime
	store      thread.Store
	beat, poll lapse.Repeater
	radio      *radio // nil unless the store passes messages

	mu       sync.Mutex
	runners  map[*runner]bool // true if it is watched from another process
	tuneOut  func()           // set while there are runners
	troubled time.Time        // when the store last failed to give the heartbeats in time
}

func (rt *Runtime) presenceOn(store thread.Store) *presence {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	p := rt.presences[store]
	if p == nil {
		p = &presence{rt: rt, store: store, radio: newRadio(rt, store), runners: map[*runner]bool{}}
		p.beat.Interval, p.beat.Task = rt.opts.HeartbeatTimeout/5, p.sendHeartbeat
		p.poll.Interval, p.poll.Task = rt.pollInterval(), p.deliverSignals
		rt.presences[store] = p
	}
	return p
}

// add needs no write: a run's lease vouches for its owner until the first beat.
func (p *presence) add(r *runner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.runners[r] = false; len(p.runners) == 1 {
		p.tuneOut = p.radio.tuneIn()
	}
	p.beat.Hold()
	p.poll.Hold()
}

func (p *presence) remove(r *runner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.runners, r); len(p.runners) == 0 {
		p.tuneOut()
	}
	if errors.Is(r.lost, ErrShutdown) {
		p.radio.announceRelease()
	}
	p.beat.Release()
	p.poll.Release()
}

func (p *presence) sendHeartbeat() {
	timeout := p.rt.opts.HeartbeatTimeout
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	if err := lapse.Put(ctx, p.store, heartbeatPrefix+p.rt.id, timeout); err != nil {
		p.rt.opts.Logger.Warn("the heartbeat could not be stored", "error", err)
	}
}

func (p *presence) deliverSignals() {
	ctx, cancel := context.WithTimeout(context.Background(), p.rt.opts.HeartbeatTimeout)
	defer cancel()
	signals, err := lapse.Current(ctx, p.store, signalPrefix)
	if err != nil {
		return // the heartbeat reports a store that is away
	}
	watched := map[string]bool{}
	for key := range signals {
		if run, _, ok := strings.Cut(key, "/watch-"); ok {
			watched[run] = true
		}
	}

	p.mu.Lock()
	runners := maps.Clone(p.runners)
	p.mu.Unlock()
	for r, was := range runners {
		if len(signals) == 0 && !was {
			continue
		}
		run := signalPrefix + signalName(r.key.id, r.state)
		if signals[run+"/cancel"] {
			r.stop(errCancelled)
		}
		p.mu.Lock()
		if _, ok := p.runners[r]; ok {
			p.runners[r] = watched[run]
		}
		p.mu.Unlock()
		if watched[run] || was {
			r.setWatchedRemotely(watched[run], signals[run+"/left"])
		}
	}
}

// signalName includes the run's start because clients may repeat a run id.
func signalName(threadID string, run *thread.Run) string {
	return digest(threadID, run.RunID, strconv.FormatInt(run.Started.UnixMilli(), 10))
}

func (rt *Runtime) lease() thread.Record {
	return thread.Record{Lease: &thread.Lease{Owner: rt.id, Until: time.Now().Add(rt.opts.HeartbeatTimeout).UnixMilli()}}
}

// ownerAlive reports whether another process is writing an open run.
func (rt *Runtime) ownerAlive(ctx context.Context, store thread.Store, run *thread.Run) (bool, error) {
	switch owner := run.Lease.Owner; {
	case owner == "" || owner == rt.id:
		return false, nil
	case run.Lease.Until > time.Now().UnixMilli():
		return true, nil
	default:
		beating, err := lapse.Current(ctx, store, heartbeatPrefix+owner)
		return beating[heartbeatPrefix+owner] || rt.presenceOn(store).wasTroubled(), err
	}
}

// heartbeats returns those that are current, and clears away the others.
func (p *presence) heartbeats(ctx context.Context) (map[string]bool, error) {
	began := time.Now()
	beating, err := lapse.Sweep(ctx, p.store, heartbeatPrefix)
	if err != nil && ctx.Err() == nil || time.Since(began) > p.rt.opts.HeartbeatTimeout/2 {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.troubled = time.Now()
	}
	return beating, err
}

// wasTroubled reports whether the store was away so lately that an owner which
// is alive may not have been able to say so yet.
func (p *presence) wasTroubled() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return time.Since(p.troubled) < p.rt.opts.HeartbeatTimeout/2
}

// A watcher tells the owner of an attended run that it has a client here.
type watcher struct {
	rt      *Runtime
	key     threadKey
	note    string
	renewed time.Time
}

func (w *watcher) stay(ctx context.Context, run *thread.Run) error {
	lifetime := w.rt.opts.HeartbeatTimeout
	if !run.Attended || time.Since(w.renewed) < lifetime/3 {
		return nil
	}
	if w.note == "" {
		w.note = signalPrefix + signalName(w.key.id, run) + "/watch-" + newID()
	}
	w.renewed = time.Now()
	return lapse.Put(ctx, w.key.store, w.note, lifetime)
}

// leave ends the watch. Only if the client closed its stream is the owner told
// so: a watch that merely stops was cut off with this process.
func (w *watcher) leave(ctx context.Context, closed bool) {
	if w.note == "" {
		return
	}
	ctx, cancel := storeContext(ctx)
	defer cancel()
	if run, _, _ := strings.Cut(w.note, "/watch-"); closed {
		_ = lapse.Put(ctx, w.key.store, run+"/left", w.rt.opts.HeartbeatTimeout/2) // or else the run goes on
	}
	_ = w.key.store.DeleteNote(ctx, w.note) // or else it lapses
}

// pollInterval is how often the store is asked what other processes have done.
func (rt *Runtime) pollInterval() time.Duration {
	return min(250*time.Millisecond, rt.opts.HeartbeatTimeout/5)
}

// sweepInterval is how often runs without an owner are looked for.
func (rt *Runtime) sweepInterval() time.Duration {
	return min(time.Second, rt.opts.HeartbeatTimeout/5)
}

// pause waits between two looks at the store.
func (rt *Runtime) pause(ctx context.Context) error {
	if rt.isClosing() {
		return ErrShutdown
	}
	return sleep(ctx, rt.pollInterval())
}

func (rt *Runtime) isClosing() bool {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	return rt.closing
}

// storeContext is for store work that should finish even though ctx has ended.
func storeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}
