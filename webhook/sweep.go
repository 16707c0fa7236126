package webhook

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// maxAdopted is how many outboxes a webhook delivers at once on behalf of sweeps.
const maxAdopted = 256

// An agentHook is an agent's webhook together with the store of its outboxes.
type agentHook struct {
	*Webhook
	agent   string
	store   thread.Store
	threads *freshet.Threads
}

// eachHook calls do for each agent that has a webhook. The calls are concurrent, so that
// a slow store or receiver holds up no other.
func eachHook(rt *freshet.Runtime, do func(agentHook) error) error {
	agents := rt.Agents()
	errs := make([]error, len(agents))
	var group sync.WaitGroup
	for i, agent := range agents {
		if hook := Of(agent); hook != nil {
			threads := rt.Threads(agent.Store)
			group.Go(func() { errs[i] = do(agentHook{hook, agent.Name, threads.Store(), threads}) })
		}
	}
	group.Wait()
	return errors.Join(errs...)
}

// Maintain calls [Sweep] about once a second until ctx ends, and logs what goes
// wrong. Run it beside the runtime's own Maintain.
func Maintain(ctx context.Context, rt *freshet.Runtime) {
	_ = eachHook(rt, func(h agentHook) error { // errors are logged instead
		for ctx.Err() == nil {
			if err := h.sweep(ctx); err != nil && ctx.Err() == nil {
				h.opts.Logger.Warn("sweeping webhooks failed", "agent", h.agent, "error", err)
			}
			// The jitter keeps replicas from claiming the same outboxes at the same moment.
			interval := h.process.SweepInterval()
			select {
			case <-time.After(interval - rand.N(interval/4+1)):
			case <-ctx.Done():
			}
		}
		return nil
	})
}

// Sweep takes up the outboxes of the runtime's agents whose sender has died or
// released them, and the parked ones that are due. It starts their delivery and
// does not wait for it. Any number of processes may sweep one store.
func Sweep(ctx context.Context, rt *freshet.Runtime) error {
	return eachHook(rt, func(h agentHook) error { return h.sweep(ctx) })
}

// Close calls [Webhook.Close] for all of the runtime's agents at once.
func Close(ctx context.Context, rt *freshet.Runtime) error {
	return eachHook(rt, func(h agentHook) error { return h.Close(ctx) })
}

func (h agentHook) sweep(ctx context.Context) error {
	free, _, err := h.readMarkers(ctx, false)
	if err != nil {
		return err
	}
	// While the receiver is down, one parked outbox is enough to see it return.
	if i := slices.IndexFunc(free, marker.isParked); i >= 0 && h.throttle.isLimiting() {
		free = append(free[:i+1], slices.DeleteFunc(free[i+1:], marker.isParked)...)
	}
	var group errgroup.Group
	group.SetLimit(32) // so that claims share commits
	for _, m := range free {
		if !h.canAdopt() {
			break
		}
		group.Go(func() error {
			_, err := h.adopt(ctx, m, false)
			return err
		})
	}
	return group.Wait()
}

func (w *Webhook) canAdopt() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.adopted < maxAdopted && !w.closed
}

// readMarkers returns one marker for each outbox: in held if a living sender has the outbox, and
// otherwise in free. Unless all is set, it leaves out those that are not due, and stops once
// it has more than one sweep can use.
func (h agentHook) readMarkers(ctx context.Context, all bool) (free, held []marker, err error) {
	alive, err := h.process.Alive(ctx, h.store)
	if err != nil {
		return nil, nil, err
	}
	isHeld, now := map[origin]bool{}, time.Now()
	for note, err := range thread.AllNotes(ctx, h.store, markersOf(h.agent), 100) {
		m := marker{key: note.Key}
		if err == nil {
			err = jsonx.Unmarshal(note.Value, &m)
		}
		if err != nil {
			return nil, nil, err
		}
		if !all && m.Owner == "" && (m.Due.After(now) || len(free) >= 4*maxAdopted) {
			break
		}
		switch was, seen := isHeld[m.origin]; {
		case was:
		case m.Until.After(now) || alive[m.Owner] && !h.hasDropped(m):
			held, isHeld[m.origin] = append(held, m), true
		case !seen:
			free, isHeld[m.origin] = append(free, m), false
		}
	}
	return slices.DeleteFunc(free, func(m marker) bool { return isHeld[m.origin] }), held, nil
}

// hasDropped reports whether a marker was left by a sender of this webhook that failed to
// release it. The webhook's heartbeat says nothing about such a marker.
func (h agentHook) hasDropped(m marker) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return m.Owner == h.process.ID && h.senders[m.key[len(m.key)-epochLength:]] == nil
}

// adopt starts a sender for a marker's outbox. It returns nil if this process already has one.
// Unless force is set, it also returns nil if the run is open, because the run's next owner
// will deliver it.
func (h agentHook) adopt(ctx context.Context, m marker, force bool) (*sender, error) {
	if h.writerOf(h.store, m.origin) != nil {
		return nil, nil
	}
	heads, _, err := readHeads(ctx, h.store, m.outbox())
	if err != nil {
		return nil, err
	}
	epoch := newEpoch(epochOf(slices.Max(append(heads, ""))))
	run, err := h.threads.Run(ctx, m.ThreadID, m.RunID)
	if err != nil && !errors.Is(err, freshet.ErrNotFound) {
		return nil, err
	}
	if run != nil && !force {
		if replay, err := run.Replay(ctx); err != nil || !hasEnded(replay) {
			return nil, err
		}
	}

	s := h.newSender(h.store, marker{origin: m.origin, Observed: m.Observed, ParkedSince: m.ParkedSince, Pending: m.Pending}, epoch)
	s.run, s.adopted, s.inherited, s.outbox.obsolete = run, true, m.key, []string{m.key}
	if !force {
		s.schedule.parkedSince = m.ParkedSince
	}
	if s.schedule.expired() { // it posts nothing, and only checks that the thread still exists
		s.schedule.next = time.Now().Add(parkedFor)
	}
	if err := h.launch(ctx, s); err != nil {
		return nil, err
	}
	s.Begin()
	s.Close(nil)
	return s, nil
}

// Redeliver tries at once every undelivered outbox of the runtime's agents,
// however long it has been parked, and returns how each stands afterwards. One
// that another process is delivering is only reported. If ctx ends, the
// deliveries that have begun go on.
func Redeliver(ctx context.Context, rt *freshet.Runtime) ([]*freshet.Streaming, error) {
	var mu sync.Mutex
	var reports []*freshet.Streaming
	err := eachHook(rt, func(h agentHook) error {
		free, held, err := h.readMarkers(ctx, true)
		if err != nil {
			return err
		}
		h.throttle.reset()
		var group errgroup.Group
		group.SetLimit(maxAdopted)
		for i, m := range slices.Concat(free, held) {
			group.Go(func() error {
				report, err := h.redeliver(ctx, m, i < len(free))
				mu.Lock()
				defer mu.Unlock()
				if report != nil {
					reports = append(reports, report)
				}
				return err
			})
		}
		return group.Wait()
	})
	slices.SortFunc(reports, func(a, b *freshet.Streaming) int {
		return cmp.Or(cmp.Compare(a.ThreadID, b.ThreadID), cmp.Compare(a.RunID, b.RunID))
	})
	return reports, err
}

func (h agentHook) redeliver(ctx context.Context, m marker, free bool) (*freshet.Streaming, error) {
	if s := h.writerOf(h.store, m.origin); s != nil {
		signal(s.tryNow)
	} else if free {
		s, err := h.adopt(ctx, m, true)
		if s == nil {
			return nil, err
		}
		select {
		case <-s.done:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		if s.run == nil && s.outbox.Numbered == 0 { // deleted, or never started
			return nil, nil
		}
	}
	return h.report(ctx, h.store, m.origin), nil
}

// A Backlog counts what a store holds that is not delivered.
type Backlog struct {
	// Runs counts the runs with undelivered events, and those that are still going on.
	Runs int `json:"runs"`
	// ParkedRuns counts those whose retries have run out, and ParkedEvents their events.
	ParkedRuns   int `json:"parkedRuns"`
	ParkedEvents int `json:"parkedEvents"`
}

// Backlogs returns the backlog of each of the runtime's agents that has a
// webhook, by name. It reads one small note for each run that it counts.
func Backlogs(ctx context.Context, rt *freshet.Runtime) (map[string]Backlog, error) {
	var mu sync.Mutex
	backlogs := map[string]Backlog{}
	err := eachHook(rt, func(h agentHook) error {
		free, held, err := h.readMarkers(ctx, true)
		if err != nil {
			return err
		}
		backlog := Backlog{Runs: len(free) + len(held)}
		for _, m := range slices.Concat(free, held) {
			if m.isParked() {
				backlog.ParkedRuns++
				backlog.ParkedEvents += m.Pending
			}
		}
		mu.Lock()
		defer mu.Unlock()
		backlogs[h.agent] = backlog
		return nil
	})
	return backlogs, err
}
