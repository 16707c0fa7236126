package freshet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
)

// errEmptyPrompt is the error for an input with nothing to answer.
var errEmptyPrompt = invalidInput("the prompt is empty: send a user message, or the results of pending tool calls")

// Start begins a run, and returns once its input is stored. Cancelling ctx
// cancels the run, unless the input says otherwise.
//
// If another run is writing the thread, Start waits for its turn or fails with
// [ErrBusy], as the agent's WhenBusy says. A run that a crash left open on the
// thread is finished first.
func (rt *Runtime) Start(ctx context.Context, agent *Agent, input Input) (run *Run, err error) {
	defer func() {
		if input.Release != nil && (run == nil || !run.begun) {
			input.Release()
		}
		if run != nil && run.queued { // only now can a claim here have the thread's turn
			rt.opts.Queue.Offer(run.ThreadID)
		}
	}()
	if err := agent.Validate(); err != nil {
		return nil, fmt.Errorf("agent %q: %w", agent.Name, err)
	}
	in, err := input.prepared(agent)
	if err != nil {
		return nil, err
	}
	ticket, err := rt.enqueue(threadKey{rt.storeOf(agent), in.Thread})
	if err != nil {
		return nil, err
	}
	defer ticket.leave()

	patience := time.Now().Add(cmp.Or(agent.Timeout, DefaultTimeout))
	for {
		run, err := rt.tryStart(ctx, ticket, agent, in, patience)
		if run != nil || err != nil && !errors.Is(err, thread.ErrConflict) {
			return run, err
		}
		if time.Now().After(patience) {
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
	if !input.Background && !input.Attended {
		ctx = context.WithoutCancel(ctx) // it cancels the run, which then has a result
	}
	return run.Wait(ctx)
}

// tryStart starts the run or finds that it exists. Otherwise it waits until
// the thread may have changed, and returns neither a run nor an error.
func (rt *Runtime) tryStart(ctx context.Context, ticket *ticket, agent *Agent, in *Input, patience time.Time) (*Run, error) {
	turn := ticket.look()
	if turn.closing {
		return nil, ErrShutdown
	}
	log, err := rt.recent.Open(ctx, ticket.key.store, in.Thread)
	if err != nil {
		return nil, err
	}
	if in.Restricted && log.Exists() && log.User != in.owner() {
		return nil, noThread(in.Thread)
	}
	earlier, err := findByKey(ctx, ticket.key.store, log, in)
	if err != nil {
		return nil, err
	}
	var change change
	if earlier == nil {
		if change, err = reconcile(ctx, log, agent, in); change.repeat {
			earlier = log.Run()
		}
	}
	switch {
	case err != nil:
		return nil, err
	case earlier != nil:
		run := rt.existing(ticket.key, log, earlier)
		if earlier.Agent == agent.Name && !earlier.Transient && !in.Transient {
			run.heir = agent
		}
		return run, nil
	case len(change.messages) == 0 && len(in.Messages) == 0 && len(in.Resume) == 0:
		return nil, errEmptyPrompt
	case slices.ContainsFunc(change.messages[max(len(change.messages)-1, 0):], isEmptyPrompt):
		return nil, errEmptyPrompt
	}
	switch err := agent.checkTyped(change.messages, in.Prompt != ""); {
	case err != nil:
		return nil, err
	case !turn.mine:
		return nil, waitForLocal(ctx, turn, agent, patience)
	case log.Status() == thread.Running:
		return nil, rt.waitForRemote(ctx, ticket, log, agent, in)
	}
	return rt.begin(ctx, ticket.key, log, agent, in, change)
}

func isEmptyPrompt(m llm.Message) bool { return m.Role == llm.User && thread.IsEmpty(m) }

func waitForLocal(ctx context.Context, turn turn, agent *Agent, patience time.Time) error {
	if r := turn.runner; r != nil {
		if r.isDetached() {
			r.stop(errSuperseded)
		} else if agent.WhenBusy == BusyReject {
			return ErrBusy
		}
	}
	select {
	case <-turn.changed:
		return nil
	case <-time.After(time.Until(patience)):
		return ErrBusy
	case <-ctx.Done():
		return ctx.Err()
	}
}

// waitForRemote deals with an open run that no runner here is writing.
func (rt *Runtime) waitForRemote(ctx context.Context, ticket *ticket, log *thread.Log, agent *Agent, in *Input) error {
	open := log.Run()
	if open.Detached {
		return rt.cancelOpen(ctx, ticket.key, log, errSuperseded)
	}
	alive, err := rt.ownerAlive(ctx, ticket.key.store, open)
	switch {
	case err != nil:
		return err
	case !alive:
		if open.Agent != agent.Name || in.Transient {
			agent = rt.Agent(open.Agent)
		}
		_, err = rt.takeOver(ctx, ticket.key, log, agent)
		return err
	case agent.WhenBusy == BusyReject:
		return ErrBusy
	}
	return sleep(ctx, rt.pollInterval())
}

// begin stores the start of a run on an idle or waiting thread, and runs it.
func (rt *Runtime) begin(ctx context.Context, key threadKey, log *thread.Log, agent *Agent, in *Input, change change) (*Run, error) {
	if err := checkAnswers(log, in.ToolResults); err != nil {
		return nil, err
	}
	if err := change.checkInterrupts(log); err != nil {
		return nil, err
	}
	if err := noteKey(ctx, key.store, in); err != nil {
		return nil, err
	}
	isNew := !log.Exists()
	header := forwardedHeader(agent, in.Header)
	settings, err := jsonx.Marshal(configurationOf(agent))
	if err != nil {
		return nil, err
	}
	hidden := hiddenIn(log, agent, in.Tools)
	start := &thread.Start{
		RunID:       in.RunID,
		Agent:       agent.Name,
		Deadline:    time.Now().Add(cmp.Or(agent.Timeout, DefaultTimeout) - in.Spent.Time).UnixMilli(),
		SpentSteps:  in.Spent.Steps,
		SpentMillis: in.Spent.Time.Milliseconds(),
		Fingerprint: in.fingerprint(),
		Attended:    in.Attended && !in.Background && agent.OnDisconnect != DisconnectContinue,
		Credentials: len(header) > 0 || in.Transient,
		Transient:   in.Transient,
		Owner:       in.Owner,
		Hidden:      hidden.Tools,
		Shown:       hidden.Shown,
		Notices:     change.notices,
		HiddenCalls: hidden.Calls,
		User:        in.User,
		Tools:       in.Tools,
		Context:     in.Context,
		Settings:    settings,
		Typed:       agent.Signature != nil,
	}
	lease, queued := rt.lease(), in.Queued && in.Background && rt.mayQueue(agent, start)
	if queued {
		lease.Lease = &thread.Lease{}
	}
	if err := change.stage(log, start, lease); err != nil {
		return nil, err
	}
	state, err := stageState(log, agent, in, isNew)
	if err != nil {
		return nil, err
	}

	if queued {
		return rt.queue(ctx, key, log)
	}
	if err := rt.room.take(); err != nil {
		return nil, err
	}

	if in.Background || in.Attended {
		ctx = context.WithoutCancel(ctx)
	}
	r := rt.newRunner(ctx, key, log, agent)
	r.header, r.release = header, in.Release
	run := r.handle()
	run.begun = true
	if !in.Background {
		run.first.Store(r.feed.listen())
	}
	var held []llm.Message
	if change.held != nil && drifted(log, change.held) {
		held = change.held
	}
	prelude := func() error {
		if len(in.ToolResults) > 0 { // which no listener has seen, unlike a client's own messages
			r.publishResults(leadingResults(change.messages))
		}
		return r.resync(held, state)
	}
	if err := r.launch(false, prelude); err != nil {
		return nil, err
	}
	return run, nil
}

// stage opens a run with what its input brings.
func (c *change) stage(log *thread.Log, start *thread.Start, lease thread.Record) error {
	answers := leadingResults(c.messages)
	rest := c.messages[len(answers):]
	var deferred []llm.Message
	if len(c.decisions) > 0 {
		deferred, rest = slices.DeleteFunc(slices.Clone(rest), func(m llm.Message) bool { return m.Role != llm.User }), nil
		if start.Tools == nil {
			start.Tools = log.Run().Tools // the step's other calls may be to them
		}
	}
	log.Add(thread.Record{Start: start}, lease)
	if c.rewind != nil {
		log.Add(thread.Record{Rewind: c.rewind})
	}
	log.Add(c.decisions...)
	for _, messages := range [][]llm.Message{answers, rest} {
		if len(messages) > 0 {
			log.Add(thread.Record{Input: messages})
		}
		// This also keeps a call that a client made up from ever being run.
		if len(c.decisions) == 0 {
			closeCalls(log, "", "the call was not answered")
		}
	}
	if len(deferred) > 0 {
		log.Add(thread.Record{Deferred: deferred})
	}

	for _, m := range slices.Backward(log.Messages) {
		if m.Role != llm.Assistant || len(c.decisions) > 0 {
			return nil
		}
		if !thread.IsEmpty(m) {
			break
		}
	}
	return errEmptyPrompt
}
