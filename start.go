package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// Start begins a run, and returns once its input is stored. Cancelling ctx
// cancels the run, unless the input says otherwise.
//
// If another run is writing the thread, Start waits for it or fails with
// [ErrBusy], as the agent's WhenBusy says. A run that a crash left open on the
// thread is finished first.
func (rt *Runtime) Start(ctx context.Context, agent *Agent, input Input) (run *Run, err error) {
	defer func() {
		if input.Terms.Release != nil && (run == nil || !run.begun) {
			input.Terms.Release()
		}
		if run != nil && run.queued { // a claim in this process needs the request to be released first
			rt.opts.Queue.Offer(run.ThreadID)
		}
	}()
	if err := agent.Validate(); err != nil {
		return nil, fmt.Errorf("agent %q: %w", agent.Name, err)
	}
	s := &starter{rt: rt, agent: agent, patience: time.Now().Add(cmp.Or(agent.Timeout, DefaultTimeout))}
	s.in, err = input.check(agent)
	if err != nil {
		return nil, err
	}
	s.request, err = rt.runs.Request(rt.storeOf(agent), s.in.Thread, s.in.user, s.in.Terms.Limits)
	if err != nil {
		return nil, err
	}
	defer s.request.Release()
	for {
		run, err := s.try(ctx)
		if run != nil || err != nil && !errors.Is(err, thread.ErrConflict) {
			return run, err
		}
		if !time.Now().Before(s.patience) {
			return nil, ErrBusy
		}
	}
}

// Run is [Runtime.Start] and then [Run.Wait], for when only the result matters.
func (rt *Runtime) Run(ctx context.Context, agent *Agent, input Input) (*Result, error) {
	run, err := rt.Start(ctx, agent, input)
	if err != nil {
		return nil, err
	}
	if !input.Background && !input.Queued && !input.Attended {
		ctx = context.WithoutCancel(ctx) // it cancels the run, which then has a result
	}
	return run.Wait(ctx)
}

// A starter is one call of [Runtime.Start].
type starter struct {
	rt       *Runtime
	agent    *Agent
	in       *checkedInput
	request  *admit.Request[*runner]
	patience time.Time // when it stops waiting for a busy thread
}

// try starts the run or finds that it exists. Otherwise it waits until the thread may have
// changed, and returns neither a run nor an error.
func (s *starter) try(ctx context.Context) (*Run, error) {
	status, err := s.request.Status()
	if err != nil {
		return nil, err
	}
	log, err := s.rt.recent.Open(ctx, s.rt.storeOf(s.agent), s.in.Thread)
	if err != nil {
		return nil, err
	}
	if s.in.Terms.Restricted && log.Exists() && log.User != s.in.user {
		return nil, journal.NoThread(log.ID)
	}
	earlier, err := s.in.key.Find(ctx, log.Store, log)
	if earlier != nil || err != nil {
		return s.repeat(log, earlier), err
	}
	change, err := intake.Reconcile(ctx, log, &s.in.content)
	if err != nil {
		return nil, err
	}
	if change.Repeat {
		return s.repeat(log, log.Run()), nil
	}
	switch err := s.agent.checkTyped(change.Messages, s.in.Prompt != ""); {
	case err != nil:
		return nil, err
	case !status.Next:
		return nil, s.waitHere(ctx, status)
	case log.Status() == thread.Running:
		return nil, s.waitElsewhere(ctx, log)
	}
	return s.begin(ctx, log, change)
}

// repeat returns a handle on the run that the same input has started before, or nil for nil.
func (s *starter) repeat(log *journal.Log, earlier *journal.Run) *Run {
	if earlier == nil {
		return nil
	}
	run := s.rt.handleOf(log, earlier)
	if earlier.Agent == s.agent.Name && !earlier.Transient && !s.in.Terms.Transient {
		run.recoverWith = s.agent
	}
	return run
}

// waitHere waits for a run or a request in this process that is ahead on the thread.
func (s *starter) waitHere(ctx context.Context, status admit.Status[*runner]) error {
	if err := s.request.Count(); err != nil {
		return err
	}
	if r := status.Run; r != nil && r.Detached() != nil {
		r.stop(errSuperseded)
	} else if r != nil && s.agent.WhenBusy == BusyReject {
		return ErrBusy
	}
	select {
	case <-status.Changed:
		return nil
	case <-time.After(time.Until(s.patience)):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

// waitElsewhere deals with an open run that no runner here is writing.
func (s *starter) waitElsewhere(ctx context.Context, log *journal.Log) error {
	if err := s.request.Count(); err != nil {
		return err
	}
	open := log.Run()
	if open.Detached {
		return s.rt.cancelOpen(ctx, log, errSuperseded)
	}
	owned, err := s.rt.process.OwnedElsewhere(ctx, log.Store, open)
	switch {
	case err != nil:
		return err
	case !owned:
		agent := s.agent
		if open.Agent != agent.Name || s.in.Terms.Transient {
			agent = s.rt.Agent(open.Agent)
		}
		_, err = s.rt.takeOver(ctx, s.request, log, agent)
		return err
	case s.agent.WhenBusy == BusyReject:
		return ErrBusy
	}
	return sleep(ctx, s.rt.process.PollInterval())
}

// begin stores the start of a run on a thread that is idle or waiting, and runs or queues it.
func (s *starter) begin(ctx context.Context, log *journal.Log, change *intake.Change) (run *Run, err error) {
	rt, in, header := s.rt, s.in, forwardedHeader(s.agent, s.in.Header)
	start := s.startRecord(log, len(header) > 0)
	// Another runtime can take a run only if it has all that the run needs.
	queued := in.Queued && rt.opts.Queue != nil && !start.Credentials && rt.Agent(s.agent.Name) == s.agent && sameStore(log.Store)(rt.opts.Store)
	lease := journal.Record{Lease: &journal.Lease{}}
	if err := change.Check(log); err != nil {
		return nil, err
	}
	if !queued {
		if err := s.request.Count(); err != nil {
			return nil, err
		}
	}
	info := RunInfo{ThreadID: in.Thread, RunID: in.RunID, Agent: s.agent, User: in.User}
	messages, changed, err := rt.handleInput(ctx, info, change.Messages)
	if err != nil {
		return nil, err
	}
	if changed {
		change.Replace(messages)
	}
	if err := in.key.Note(ctx, log.Store); err != nil {
		return nil, err
	}
	if !queued {
		lease = rt.process.Lease()
	}
	state, err := change.Stage(log, start, lease)
	if err != nil {
		return nil, err
	}
	if queued {
		return s.queue(ctx, log)
	}

	permit, err := s.request.Grant(in.user)
	if err != nil {
		return nil, err
	}
	if in.Background || in.Attended {
		ctx = context.WithoutCancel(ctx)
	}
	held := change.Drifted(log)
	r := rt.newRunner(ctx, permit, log, s.agent, false)
	r.header, run = header, r.handle()
	if !in.Background {
		run.first.Store(r.Listen())
	}
	if err := r.begin(nil); err != nil {
		return nil, err
	}
	run.begun = true
	if in.Terms.Release != nil {
		permit.OnRelease(in.Terms.Release)
	}
	unseen := change.Unseen()
	go r.run(func() error { return r.Resync(unseen, state, held) })
	return run, nil
}

func (s *starter) startRecord(log *journal.Log, forwardsHeaders bool) *journal.Start {
	in, agent := s.in, s.agent
	settings, _ := jsonx.Marshal(configurationOf(agent)) // the agent is valid, so its numbers are finite
	hidden := hiddenIn(log, agent, in.Tools)
	return &journal.Start{
		RunID:       in.RunID,
		Agent:       agent.Name,
		Deadline:    time.Now().Add(cmp.Or(agent.Timeout, DefaultTimeout) - in.Terms.SpentTime).UnixMilli(),
		SpentSteps:  in.Terms.SpentSteps,
		SpentMillis: in.Terms.SpentTime.Milliseconds(),
		Fingerprint: cmp.Or(in.key, &intake.Key{}).Fingerprint,
		Attended:    in.Attended && !in.Background && agent.OnDisconnect != DisconnectContinue,
		Credentials: forwardsHeaders || in.Terms.Transient,
		Transient:   in.Terms.Transient,
		ThreadUser:  in.Terms.User,
		Hidden:      hidden.Tools,
		Shown:       hidden.Shown,
		HiddenCalls: hidden.Calls,
		User:        in.User,
		Tools:       in.Tools,
		Context:     in.Context,
		Settings:    settings,
		Typed:       agent.Signature != nil,
	}
}

// queue stores the staged start of a run that has no owner.
func (s *starter) queue(ctx context.Context, log *journal.Log) (*Run, error) {
	limits := admit.Limits{Total: s.rt.opts.MaxRuns, PerUser: s.rt.opts.MaxRunsPerUser}
	if err := s.rt.backlog.Admit(ctx, log.Store, log.User, limits); err != nil {
		return nil, err
	}
	if _, err := log.Commit(context.WithoutCancel(ctx)); err != nil {
		return nil, err
	}
	run := s.rt.handleOf(log, log.Run())
	run.queued = true
	return run, nil
}

// forwardedHeader returns the part of a caller's headers that tools ask for.
func forwardedHeader(agent *Agent, all http.Header) http.Header {
	header := http.Header{}
	for _, member := range agent.Crew() {
		for _, t := range member.Tools {
			for _, name := range t.ForwardHeaders {
				if values := all.Values(name); len(values) > 0 {
					header[http.CanonicalHeaderKey(name)] = slices.Clone(values)
				}
			}
		}
	}
	return header
}
