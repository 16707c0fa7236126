package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

// localKeys reach the machine's commands, files or environment, or set up the
// server itself, so a request may not use them.
var localKeys = []string{"functionFile", "command", "args", "env", "crew", "server"}

// Inline builds the agents that requests define, for server.Options. Such a
// configuration reaches no command, file or environment variable. It may name
// the providers and stores that the server's own file does; a provider that it
// defines itself takes nothing from the server's, so no key of the server goes
// to an address that came with a request.
type Inline struct {
	host  *Config
	setup *Setup
	opts  Options
	pool  storePool

	// Webhooks keep delivering after their runs have ended, until this context ends.
	delivering     context.Context
	stopDelivering context.CancelFunc
	cleaning       sync.WaitGroup
}

// Inline returns the builder for a server that has opened c as setup. It uses
// only the Logger of opts, which may be nil.
func (c *Config) Inline(setup *Setup, opts *Options) *Inline {
	in := &Inline{host: c, setup: setup, pool: storePool{stores: map[string]*pooledStore{}}}
	in.opts = Options{Store: "none", Getenv: func(string) string { return "" }, Logger: opts.withDefaults().Logger}
	in.delivering, in.stopDelivering = context.WithCancel(context.Background())
	return in
}

// Agent builds the named agent of a configuration, or its default one for "".
// Call release when its run is over. The error for a mistake in the
// configuration matches [freshet.ErrInvalidInput].
func (in *Inline) Agent(ctx context.Context, data []byte, name string) (agent *freshet.Agent, release func(), err error) {
	defer func() {
		if mistake, ok := errors.AsType[*Error](err); ok {
			err = fmt.Errorf("%w: config: %w", freshet.ErrInvalidInput, mistake.Err)
		}
	}()
	c, refs, err := in.parse(data)
	if err != nil {
		return nil, nil, err
	}
	if name == "" {
		name, err = c.DefaultAgent()
		if err != nil {
			return nil, nil, c.fileError(errors.New(`there are several agents; choose one with "agent"`))
		}
	}
	setup, err := c.Open(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	agent = setup.Agents[0]
	var releaseStore func()
	agent.Store, releaseStore, err = in.store(ctx, refs[name])
	if err != nil {
		return nil, nil, errors.Join(err, setup.Close())
	}
	return agent, func() {
		in.cleaning.Go(func() {
			defer releaseStore()
			_ = setup.Close() // it has only MCP servers, which never fail to close
			if hook := webhook.Of(agent); hook != nil {
				_ = hook.Close(in.delivering) // the webhook logs what it could not deliver
			}
		})
	}, nil
}

// A storeRef is the name or URL of the store that a request chose for an agent.
type storeRef struct {
	where string
	node  *node
}

// parse is like [Parse], but takes the stores out of the configuration, so that
// Open does not open them. It returns each agent's store by the agent's name.
func (in *Inline) parse(data []byte) (*Config, map[string]storeRef, error) {
	b := builder{Options: in.opts, file: fileSpec{Server: Server{HeartbeatTimeout: in.host.Server.HeartbeatTimeout}}, host: in.host}
	if err := b.read("config", data, &decoder{}); err != nil {
		return nil, nil, err
	}
	refs, own := map[string]storeRef{}, b.file.Stores.byName()
	for i, e := range b.file.Agents {
		ref := storeRef{cmp.Or(e.value.Store, b.file.Store), cmp.Or(e.node.get("store"), b.file.get("store"))}
		if url, ok := own[ref.where]; ok {
			ref = storeRef{url, b.file.get("stores", ref.where)}
		}
		refs[e.name], b.file.Agents[i].value.Store = ref, ""
	}
	b.file.Stores = nil
	c, err := b.build()
	return c, refs, err
}

// store returns the store that ref names, or nil for the server's default store.
func (in *Inline) store(ctx context.Context, ref storeRef) (_ thread.Store, release func(), err error) {
	// A store that the server has open is reused, because two handles on one back
	// end would not know of each other's runs.
	if ref.where == "" || ref.where == in.host.store.url {
		return nil, func() {}, nil
	}
	for _, e := range in.host.stores {
		if ref.where == e.name || ref.where == e.value.url {
			return in.setup.Stores[e.name], func() {}, nil
		}
	}
	url, err := selfContained(ref.where)
	if err != nil {
		return nil, nil, ref.node.errorf("%w", err)
	}
	return in.pool.get(ctx, url)
}

// Stores returns the stores that requests have opened by URL, under names that
// last as long as they stay open.
func (in *Inline) Stores() map[string]thread.Store { return in.pool.byName() }

// Close waits for webhooks until ctx ends, and closes the stores. Call it once
// no more runs are going on.
func (in *Inline) Close(ctx context.Context) {
	defer in.stopDelivering()
	defer context.AfterFunc(ctx, in.stopDelivering)()
	in.cleaning.Wait()
	in.pool.close()
}
