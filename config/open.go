package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/thread"
)

// A Setup is agents that are ready to run, and their open stores.
type Setup struct {
	Agents []*freshet.Agent
	// Store is the default store, for the runtime. An agent has a Store of its
	// own only if it names one of Stores.
	Store  thread.Store
	Stores map[string]thread.Store
}

// Open readies the named agents and opens their stores. With no names it opens
// every agent and every store, as a server needs.
//
// A missing key or variable is an [*Error], and is found before any store is
// opened. Any other error is a store that would not open.
func (c *Config) Open(ctx context.Context, agents ...string) (*Setup, error) {
	var stores []string
	var unset error
	if len(agents) == 0 {
		agents, stores, unset = c.AgentNames(), c.stores.names(), c.root.get("server").unset()
	}
	plans, err := pick(c, "agent", c.agents, agents)
	for _, plan := range plans {
		err = cmp.Or(err, plan.check())
		if plan.store != "" && !slices.Contains(stores, plan.store) {
			stores = append(stores, plan.store)
		}
	}
	for _, e := range c.stores {
		if slices.Contains(stores, e.name) {
			unset = cmp.Or(unset, e.value.unset)
		}
	}
	if err = cmp.Or(err, unset); err != nil {
		return nil, err
	}
	setup := &Setup{Stores: map[string]thread.Store{}}
	if setup.Store, err = c.OpenStore(ctx, ""); err != nil {
		return nil, err
	}
	for _, name := range stores {
		opened, err := c.OpenStore(ctx, name)
		if err != nil {
			return nil, errors.Join(err, setup.Close())
		}
		setup.Stores[name] = opened
	}
	for _, plan := range plans {
		agent := plan.agent
		agent.Tools, agent.Fallback = slices.Clone(agent.Tools), slices.Clone(agent.Fallback)
		agent.Store = setup.Stores[plan.store]
		setup.Agents = append(setup.Agents, &agent)
	}
	return setup, nil
}

func (p agentPlan) check() error {
	if p.unset != nil {
		return p.unset
	}
	for _, m := range p.models {
		if err := m.model.Check(); err != nil {
			return m.node.errorf("%w", err)
		}
	}
	return nil
}

// OpenStore opens one of the named stores, or the default one for "". It needs
// no key. The caller closes the store.
func (c *Config) OpenStore(ctx context.Context, name string) (thread.Store, error) {
	plan := c.store
	if name != "" {
		plans, err := pick(c, "store", c.stores, []string{name})
		if err != nil {
			return nil, err
		}
		plan = plans[0]
	}
	if plan.unset != nil {
		return nil, plan.unset
	}
	opened, err := store.Open(ctx, plan.url)
	if err != nil && name != "" {
		err = fmt.Errorf("store %s: %w", name, err)
	}
	return opened, err
}

// Close closes the stores.
func (s *Setup) Close() error {
	err := s.Store.Close()
	for _, named := range s.Stores {
		err = errors.Join(err, named.Close())
	}
	return err
}
