package freshet

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/freshet-run/freshet/internal/admit"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/lease"
	"github.com/freshet-run/freshet/internal/storekey"
	"github.com/freshet-run/freshet/thread"
)

// Defaults for the [Options] of a runtime.
const (
	DefaultHeartbeatTimeout = 10 * time.Second
	DefaultDisconnectGrace  = 15 * time.Second
)

// Options configure a [Runtime].
type Options struct {
	// Store keeps the threads of agents that name no store of their own. The
	// default is in memory, and dies with the process.
	Store thread.Store
	// Stores are further ones for [Runtime.Maintain] to look after, besides
	// those of Agents.
	Stores []thread.Store
	// Agents are those that the runtime knows by name: it recovers their
	// runs, and a server serves them. Start takes other agents too.
	Agents []*Agent
	// Logger hears of what no caller can be told. The default is slog's.
	Logger *slog.Logger
	// Monitors hear of the work in every run.
	Monitors []Monitor

	// Middleware wraps the work of every agent.
	Middleware []Middleware

	// MaxRuns bounds the runs that go on here or wait here for their thread. With that
	// many, the runtime starts and takes over no more. Zero is no bound.
	MaxRuns int
	// Queue lets the runs of [Input.Queued] go to any runtime that shares Store. About
	// MaxRuns may wait in it. None is queued for a user who has MaxRunsPerUser waiting
	// or going on, unless that is zero.
	Queue          Queue
	MaxRunsPerUser int

	// HeartbeatTimeout is how long a process may be silent before others take
	// over its runs. Too short, and a pause costs runs their current step.
	HeartbeatTimeout time.Duration
	// DisconnectGrace is how long an attended run waits for a client to rejoin.
	DisconnectGrace time.Duration
	// Retention is how long [Runtime.Maintain] keeps a thread after its last
	// run. Zero keeps it for ever.
	Retention time.Duration

	// MediaURL says where callers can fetch media that a tool has generated and
	// the runtime has stored. The default is its path in package server's API.
	MediaURL func(Media) (string, error)
}

const (
	// cacheBytes holds the threads of several hundred chats that are going on.
	cacheBytes = 32 << 20
	// releaseTime is how long Shutdown lets runs store their release once its context has ended.
	releaseTime = 400 * time.Millisecond
)

// A Runtime runs agents. It is safe for concurrent use, and any number of
// runtimes, in any number of processes, may share a store.
type Runtime struct {
	opts    Options
	process *lease.Process // the owner of this runtime's runs
	runs    *admit.Controller[*runner]
	backlog admit.Backlog
	recent  *journal.Cache

	behind      atomic.Bool   // the last sweep left runs waiting, for lack of room
	sweepWanted chan struct{} // asks for a sweep ahead of its time
}

// New returns a runtime. It opens nothing, and needs no clean-up while it has
// no runs. opts may be nil.
func New(opts *Options) *Runtime {
	rt := &Runtime{recent: journal.NewCache(cacheBytes), sweepWanted: make(chan struct{}, 1)}
	if opts != nil {
		rt.opts = *opts
	}
	if rt.opts.Store == nil {
		rt.opts.Store = thread.NewMemory(nil)
	}
	rt.opts.Logger = cmp.Or(rt.opts.Logger, slog.Default())
	rt.opts.HeartbeatTimeout = cmp.Or(rt.opts.HeartbeatTimeout, DefaultHeartbeatTimeout)
	rt.opts.DisconnectGrace = cmp.Or(rt.opts.DisconnectGrace, DefaultDisconnectGrace)
	if rt.opts.MediaURL == nil {
		rt.opts.MediaURL = func(m Media) (string, error) { return m.Path(), nil }
	}
	rt.process, rt.runs = lease.NewProcess(rt.opts.HeartbeatTimeout, rt.opts.Logger), admit.New[*runner](rt.opts.MaxRuns)
	return rt
}

// Agents returns the agents of the runtime's [Options].
func (rt *Runtime) Agents() []*Agent { return slices.Clone(rt.opts.Agents) }

// Agent returns the one of [Runtime.Agents] with that name, or nil.
func (rt *Runtime) Agent(name string) *Agent {
	for _, agent := range rt.opts.Agents {
		if agent.Name == name {
			return agent
		}
	}
	return nil
}

// agentOf returns the agent of a stored run, or nil if it is not known here.
func (rt *Runtime) agentOf(run *journal.Run) *Agent {
	if run.Transient {
		return nil
	}
	return rt.Agent(run.Agent)
}

func (rt *Runtime) storeOf(agent *Agent) thread.Store { return cmp.Or(agent.Store, rt.opts.Store) }

// stores returns each store that the runtime knows of, once.
func (rt *Runtime) stores() []thread.Store {
	stores := append([]thread.Store{rt.opts.Store}, rt.opts.Stores...)
	for _, agent := range rt.opts.Agents {
		if store := rt.storeOf(agent); !slices.ContainsFunc(stores, sameStore(store)) {
			stores = append(stores, store)
		}
	}
	return stores
}

// Ready reports why the runtime could not start a run in its own store: it is
// shutting down, or the store does not answer.
func (rt *Runtime) Ready(ctx context.Context) error {
	if rt.runs.IsClosed() {
		return ErrShutdown
	}
	return lease.Ping(ctx, rt.opts.Store)
}

// Shutdown refuses new runs, waits for the tools that are running, and releases every run
// for another runtime to carry on at once. When ctx ends, those calls count as cut off,
// and Shutdown returns within half a second, whatever the store does. It closes no store.
func (rt *Runtime) Shutdown(ctx context.Context) error {
	runners, idle := rt.runs.Close()
	for _, r := range runners {
		r.stopWork(ErrShutdown)
	}
	select {
	case <-idle:
	case <-ctx.Done():
	}
	for _, r := range runners {
		r.stop(ErrShutdown)
	}
	late := time.After(releaseTime)
	for _, r := range runners {
		select {
		case <-r.Done():
		case <-late:
			return ctx.Err()
		}
	}
	return ctx.Err()
}

func sameStore(a thread.Store) func(thread.Store) bool {
	return func(b thread.Store) bool { return storekey.Of(a) == storekey.Of(b) }
}

// sleep waits for d, or returns the cause of ctx's end.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
