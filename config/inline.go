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

	// Webhooks go on delivering after their runs, until this is given up.
	delivering context.Context
	giveUp     context.CancelFunc
	cleaning   sync.WaitGroup
}

// Inline returns the builder for a server that has opened c as setup. Of opts,
// which may be nil, only Logger counts.
func (c *Config) Inline(setup *Setup, opts *Options) *Inline {
	in := &Inline{host: c, setup: setup, pool: storePool{stores: map[string]*pooledStore{}}}
	in.opts = Options{Store: "none", Getenv: func(string) string { return "" }, Logger: opts.withDefaults().Logger}
	in.delivering, in.giveUp = context.WithCancel(context.Background())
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
	c, places, err := in.parse(data)
	if err != nil {
		return nil, nil, err
	}
	if name == "" {
		if name, err = c.DefaultAgent(); err != nil {
			return nil, nil, c.fileError(errors.New(`there are several agents; choose one with "agent"`))
		}
	}
	setup, err := c.Open(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	agent = setup.Agents[0]
	var releaseStore func()
	if agent.Store, releaseStore, err = in.store(ctx, places[name]); err != nil {
		return nil, nil, errors.Join(err, setup.Close())
	}
	return agent, func() {
		in.cleaning.Go(func() {
			defer releaseStore()
			_ = setup.Close() // it has only MCP servers, which never fail to close
			if hook, ok := agent.Observer.(*webhook.Webhook); ok {
				_ = hook.Close(in.delivering) // the webhook logs what it could not deliver
			}
		})
	}, nil
}

// A place is where a request wants threads kept: a store's name or URL.
type place struct {
	where string
	node  *node
}

// parse is [Parse] but for the stores. It returns the place of each agent.
func (in *Inline) parse(data []byte) (*Config, map[string]place, error) {
	b := builder{Options: in.opts, file: fileSpec{Server: Server{HeartbeatTimeout: in.host.Server.HeartbeatTimeout}}, host: in.host}
	root, err := readTree("config", data)
	if err == nil {
		err = new(decoder).into(root, &b.file)
	}
	if err != nil {
		return nil, nil, err
	}
	places, own := map[string]place{}, b.file.Stores.byName()
	for i, e := range b.file.Agents {
		p := place{cmp.Or(e.value.Store, b.file.Store), cmp.Or(e.node.get("store"), root.get("store"))}
		if url, ok := own[p.where]; ok {
			p = place{url, root.get("stores", p.where)}
		}
		places[e.name], b.file.Agents[i].value.Store = p, ""
	}
	b.file.Stores = nil
	c, err := b.build()
	return c, places, err
}

// store returns the store at a place, which is nil for the server's default.
func (in *Inline) store(ctx context.Context, p place) (_ thread.Store, release func(), err error) {
	// Two handles on one back end would not know of each other's runs.
	if p.where == "" || p.where == in.host.store.url {
		return nil, func() {}, nil
	}
	for _, e := range in.host.stores {
		if p.where == e.name || p.where == e.value.url {
			return in.setup.Stores[e.name], func() {}, nil
		}
	}
	url, err := selfContained(p.where)
	if err != nil {
		return nil, nil, p.node.errorf("%w", err)
	}
	return in.pool.get(ctx, url)
}

// Stores returns the stores that requests have opened by URL, under names that
// last as long as they stay open.
func (in *Inline) Stores() map[string]thread.Store { return in.pool.byName() }

// Close waits for webhooks until ctx ends, and closes the stores. Call it once
// no more runs are going on.
func (in *Inline) Close(ctx context.Context) {
	defer in.giveUp()
	defer context.AfterFunc(ctx, in.giveUp)()
	in.cleaning.Wait()
	in.pool.close()
}
