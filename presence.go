package freshet

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/freshet-run/freshet/thread"
)

// Processes speak to each other through notes in the store. Each holds the
// time at which it lapses, so that nothing depends on its being removed.
const (
	heartbeatPrefix = "owner/"  // then the runtime's id
	signalPrefix    = "signal/" // then a digest of the run, and "/cancel" or "/watch-ID"
)

// A presence is a runtime's part in one store. While it has runs there, it
// keeps one heartbeat for all of them and looks for signals to them.
type presence struct {
	rt    *Runtime
	store thread.Store

	mu         sync.Mutex
	runners    map[*runner]bool // true if it is watched from another process
	beat, poll *time.Timer      // nil while not scheduled or running
}

func (rt *Runtime) presenceOn(store thread.Store) *presence {
	rt.mu.Lock()
	defer rt.mu.Unlock()
	if rt.presences[store] == nil {
		rt.presences[store] = &presence{rt: rt, store: store, runners: map[*runner]bool{}}
	}
	return rt.presences[store]
}

// add needs no write: a run's lease vouches for its owner until the first beat.
func (p *presence) add(r *runner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.runners[r] = false
	p.repeat(&p.beat, p.rt.opts.HeartbeatTimeout/5, p.sendHeartbeat)
	p.repeat(&p.poll, p.rt.pollInterval(), p.deliverSignals)
}

func (p *presence) remove(r *runner) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.runners, r)
}

// repeat calls task at intervals for as long as there are runs. It uses timers
// rather than a goroutine so that an idle runtime has nothing to stop.
func (p *presence) repeat(timer **time.Timer, interval time.Duration, task func(context.Context) error) {
	if *timer != nil {
		return
	}
	*timer = time.AfterFunc(interval, func() {
		p.mu.Lock()
		idle := len(p.runners) == 0
		if idle {
			*timer = nil
		}
		p.mu.Unlock()
		if idle {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), p.rt.opts.HeartbeatTimeout)
		defer cancel()
		err := task(ctx)

		p.mu.Lock()
		defer p.mu.Unlock()
		if err != nil && len(p.runners) > 0 {
			p.rt.opts.Logger.Warn("the store did not answer", "error", err)
		}
		(*timer).Reset(interval)
	})
}

func (p *presence) sendHeartbeat(ctx context.Context) error {
	return p.store.PutNote(ctx, lapsingNote(heartbeatPrefix+p.rt.id, p.rt.opts.HeartbeatTimeout))
}

func (p *presence) deliverSignals(ctx context.Context) error {
	signals, _, err := readNotes(ctx, p.store, signalPrefix)
	if err != nil {
		return err
	}
	cancelled, watched := map[string]bool{}, map[string]bool{}
	for _, key := range signals {
		run, kind, _ := strings.Cut(strings.TrimPrefix(key, signalPrefix), "/")
		cancelled[run] = cancelled[run] || kind == "cancel"
		watched[run] = watched[run] || kind != "cancel"
	}

	p.mu.Lock()
	runners := maps.Clone(p.runners)
	p.mu.Unlock()
	for r, was := range runners {
		if len(signals) == 0 && !was {
			continue
		}
		run := signalName(r.key.id, r.state)
		if cancelled[run] {
			r.stop(errCancelled)
		}
		p.mu.Lock()
		if _, ok := p.runners[r]; ok {
			p.runners[r] = watched[run]
		}
		p.mu.Unlock()
		if watched[run] || was {
			r.setWatchedRemotely(watched[run])
		}
	}
	return nil
}

// signalName includes the run's start because clients may repeat a run id.
func signalName(threadID string, run *thread.Run) string {
	return digest(threadID, run.RunID, strconv.FormatInt(run.Started.UnixMilli(), 10))
}

func lapsingNote(key string, after time.Duration) thread.Note {
	return thread.Note{Key: key, Value: strconv.AppendInt(nil, time.Now().Add(after).UnixMilli(), 10)}
}

// readNotes returns the keys of the lapsing notes under prefix, sorted.
func readNotes(ctx context.Context, store thread.Store, prefix string) (current, lapsed []string, err error) {
	const page = 1000
	for after := ""; ; {
		notes, err := store.Notes(ctx, prefix, after, page)
		if err != nil {
			return nil, nil, err
		}
		for _, note := range notes {
			if until, _ := strconv.ParseInt(string(note.Value), 10, 64); until > time.Now().UnixMilli() {
				current = append(current, note.Key)
			} else {
				lapsed = append(lapsed, note.Key)
			}
			after = note.Key
		}
		if len(notes) < page {
			return current, lapsed, nil
		}
	}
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
		beating, _, err := readNotes(ctx, store, heartbeatPrefix+owner)
		return slices.Contains(beating, heartbeatPrefix+owner), err
	}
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
	return w.key.store.PutNote(ctx, lapsingNote(w.note, lifetime))
}

func (w *watcher) leave(ctx context.Context) {
	if w.note != "" {
		ctx, cancel := storeContext(ctx)
		defer cancel()
		_ = w.key.store.DeleteNote(ctx, w.note) // or else it lapses
		w.note = ""
	}
}

// pollInterval is how often the store is asked what other processes have done.
func (rt *Runtime) pollInterval() time.Duration {
	return min(250*time.Millisecond, rt.opts.HeartbeatTimeout/5)
}

// pause waits between two looks at the store.
func (rt *Runtime) pause(ctx context.Context) error {
	rt.mu.Lock()
	closing := rt.closing
	rt.mu.Unlock()
	if closing {
		return ErrShutdown
	}
	return sleep(ctx, rt.pollInterval())
}

// storeContext is for store work that should finish even though ctx has ended.
func storeContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), time.Minute)
}
