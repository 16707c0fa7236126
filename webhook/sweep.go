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
	"github.com/freshet-run/freshet/internal/lapse"
	"github.com/freshet-run/freshet/thread"
)

// maxAdopted is how many outboxes that nobody observes one webhook works on.
const maxAdopted = 256

// A route is an agent's webhook, and the store of its outboxes.
type route struct {
	*Webhook
	agent   string
	store   thread.Store
	threads *freshet.Threads
}

// eachRoute calls do for all agents with a webhook at once, so that none waits
// for another.
func eachRoute(rt *freshet.Runtime, do func(route) error) error {
	agents := rt.Agents()
	errs := make([]error, len(agents))
	var group sync.WaitGroup
	for i, agent := range agents {
		if hook := Of(agent); hook != nil {
			threads := rt.Threads(agent.Store)
			group.Go(func() { errs[i] = do(route{hook, agent.Name, threads.Store(), threads}) })
		}
	}
	group.Wait()
	return errors.Join(errs...)
}

// Maintain calls [Sweep] about once a second until ctx ends, and logs what goes
// wrong. Run it beside the runtime's own Maintain.
func Maintain(ctx context.Context, rt *freshet.Runtime) {
	_ = eachRoute(rt, func(r route) error { // it returns none
		for ctx.Err() == nil {
			if err := r.sweep(ctx); err != nil && ctx.Err() == nil {
				r.opts.Logger.Warn("sweeping webhooks failed", "agent", r.agent, "error", err)
			}
			// Replicas that swept in step would fence each other every time.
			interval := min(time.Second, r.opts.HeartbeatTimeout/5)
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
	return eachRoute(rt, func(r route) error { return r.sweep(ctx) })
}

// Close calls [Webhook.Close] for all of the runtime's agents at once.
func Close(ctx context.Context, rt *freshet.Runtime) error {
	return eachRoute(rt, func(r route) error { return r.Close(ctx) })
}

func (r route) sweep(ctx context.Context) error {
	free, _, err := r.survey(ctx, false)
	if err != nil {
		return err
	}
	// While the receiver is down, one parked outbox is enough to see it return.
	if i := slices.IndexFunc(free, marker.isParked); i >= 0 && r.gate.isShut() {
		free = append(free[:i+1], slices.DeleteFunc(free[i+1:], marker.isParked)...)
	}
	var group errgroup.Group
	group.SetLimit(32) // so that claims share commits
	for _, m := range free {
		if !r.hasRoom() {
			break
		}
		group.Go(func() error {
			_, err := r.adopt(ctx, m, false)
			return err
		})
	}
	return group.Wait()
}

func (w *Webhook) hasRoom() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.adopted < maxAdopted && !w.closed
}

// survey returns one marker for each outbox, sorted by whether a living sender
// holds it. Unless all is set, it stops at those that are not due, or at more
// than a sweep can use.
func (r route) survey(ctx context.Context, all bool) (free, held []marker, err error) {
	beating, err := lapse.Sweep(ctx, r.store, heartbeatPrefix)
	if err != nil {
		return nil, nil, err
	}
	isHeld, now := map[origin]bool{}, time.Now()
	for m, err := range readMarkers(ctx, r.store, r.agent) {
		if err != nil {
			return nil, nil, err
		}
		if !all && m.Owner == "" && (m.Due.After(now) || len(free) >= 4*maxAdopted) {
			break
		}
		switch was, seen := isHeld[m.origin]; {
		case was:
		case m.Until.After(now) || beating[heartbeatPrefix+m.Owner] && !r.hasDropped(m):
			held, isHeld[m.origin] = append(held, m), true
		case !seen:
			free, isHeld[m.origin] = append(free, m), false
		}
	}
	return slices.DeleteFunc(free, func(m marker) bool { return isHeld[m.origin] }), held, nil
}

// hasDropped reports whether a marker's sender was one of this webhook's that
// could not release it, which the heartbeat of the others would hide.
func (r route) hasDropped(m marker) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	p := r.presences[r.store]
	return p != nil && p.id == m.Owner && p.senders[m.key[len(m.key)-epochLength:]] == nil
}

// adopt starts a sender for a marker's outbox. It returns nil if the outbox has
// one here or, unless forced, if its run is open: that run's next owner will
// see to it.
func (r route) adopt(ctx context.Context, m marker, force bool) (*sender, error) {
	if r.writerOf(r.store, m.origin) != nil {
		return nil, nil
	}
	heads, _, err := readHeads(ctx, r.store, m.outbox())
	if err != nil {
		return nil, err
	}
	epoch := newEpoch(epochOf(slices.Max(append(heads, ""))))
	run, err := r.threads.Run(ctx, m.ThreadID, m.RunID)
	if err != nil && !errors.Is(err, freshet.ErrNotFound) {
		return nil, err
	}
	if run != nil && !force {
		if replay, err := run.Replay(ctx); err != nil || !hasEnded(replay) {
			return nil, err
		}
	}

	s := r.newSender(r.store, marker{origin: m.origin, Observed: m.Observed, ParkedSince: m.ParkedSince, Pending: m.Pending}, epoch)
	s.run, s.adopted, s.inherited, s.outbox.obsolete = run, true, m.key, []string{m.key}
	if !force {
		if s.schedule.parkedSince = m.ParkedSince; s.schedule.expired() {
			s.schedule.next = time.Now().Add(parkedFor) // only to see if its thread is still there
		}
	}
	if err := r.launch(ctx, s); err != nil {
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
	err := eachRoute(rt, func(r route) error {
		free, held, err := r.survey(ctx, true)
		if err != nil {
			return err
		}
		r.gate.reset()
		var group errgroup.Group
		group.SetLimit(maxAdopted)
		for i, m := range slices.Concat(free, held) {
			group.Go(func() error {
				report, err := r.redeliver(ctx, m, i < len(free))
				if mu.Lock(); report != nil {
					reports = append(reports, report)
				}
				mu.Unlock()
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

func (r route) redeliver(ctx context.Context, m marker, free bool) (*freshet.Streaming, error) {
	if s := r.writerOf(r.store, m.origin); s != nil {
		signal(s.hurry)
	} else if free {
		s, err := r.adopt(ctx, m, true)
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
	return r.report(ctx, r.store, m.origin), nil
}

// A Backlog counts what a store holds that is not delivered.
type Backlog struct {
	// Runs counts those that are going on, too.
	Runs int `json:"runs"`
	// ParkedRuns are those whose retries have run out, and ParkedEvents theirs.
	ParkedRuns   int `json:"parkedRuns"`
	ParkedEvents int `json:"parkedEvents"`
}

// Backlogs returns the backlog of each of the runtime's agents that has a
// webhook, by name. It reads one small note for each run that it counts.
func Backlogs(ctx context.Context, rt *freshet.Runtime) (map[string]Backlog, error) {
	var mu sync.Mutex
	backlogs := map[string]Backlog{}
	err := eachRoute(rt, func(r route) error {
		free, held, err := r.survey(ctx, true)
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
		backlogs[r.agent] = backlog
		return nil
	})
	return backlogs, err
}
