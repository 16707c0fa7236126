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
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

// A Setup is agents that are ready to run, with their open stores and MCP servers.
type Setup struct {
	// Agents are those that were asked for, in that order.
	Agents []*freshet.Agent
	// Store is the default store, for the runtime. An agent has a Store of its
	// own only if it names one of Stores.
	Store  thread.Store
	Stores map[string]thread.Store

	servers map[*serverPlan]*mcptool.Server
}

// Open readies the named agents and their sub-agents: it opens their stores and
// connects to their MCP servers. With no names it opens every agent and every
// store, as a server needs.
//
// A missing key, variable or function is an [*Error], and is found before
// anything is opened. Any other error is a store or server that would not open.
func (c *Config) Open(ctx context.Context, names ...string) (*Setup, error) {
	var stores []string
	var unusable error
	if len(names) == 0 {
		names, stores, unusable = c.AgentNames(), c.stores.names(), c.root.get("server").unset()
	}
	called, err := pick(c, "agent", c.agents, names)
	if err != nil {
		return nil, err
	}
	setup, agents, plans := &Setup{Stores: map[string]thread.Store{}}, c.link(), c.agents.byName()
	crew := map[*freshet.Agent]agentPlan{}
	for _, plan := range called {
		agent := agents[plan.agent.Name]
		setup.Agents, err = append(setup.Agents, agent), cmp.Or(err, plan.webhook.unusable)
		for _, member := range agent.Crew() {
			crew[member], err = plans[member.Name], cmp.Or(err, plans[member.Name].check())
		}
		if plan.store != "" && !slices.Contains(stores, plan.store) {
			stores = append(stores, plan.store)
		}
	}
	for _, e := range c.stores {
		if slices.Contains(stores, e.name) {
			unusable = cmp.Or(unusable, e.value.unusable)
		}
	}
	if err := cmp.Or(err, unusable); err != nil {
		return nil, err
	}

	err = setup.openStores(ctx, c, stores)
	if err == nil {
		err = setup.connect(ctx, crew)
	}
	if err != nil {
		return nil, errors.Join(err, setup.Close())
	}
	for i, agent := range setup.Agents {
		allowForSlowTools(agent)
		agent.Store = setup.Stores[called[i].store]
		if newHook := called[i].webhook.hook; newHook != nil {
			agent.Observer = newHook()
		}
	}
	return setup, nil
}

func (p agentPlan) check() error {
	err := cmp.Or(p.models[0].unusable, p.unusable) // a retired model is reported before a missing key
	for _, m := range p.models {
		err = cmp.Or(err, m.check())
	}
	return err
}

func (s *Setup) openStores(ctx context.Context, c *Config, names []string) error {
	opened, err := c.OpenStore(ctx, "")
	if err != nil {
		return err
	}
	s.Store = opened
	for _, name := range names {
		opened, err = c.OpenStore(ctx, name)
		if err != nil {
			return err
		}
		s.Stores[name] = opened
	}
	return nil
}

// connect gives agents the tools of their MCP servers.
func (s *Setup) connect(ctx context.Context, crew map[*freshet.Agent]agentPlan) (err error) {
	needed := map[*serverPlan]bool{}
	for _, plan := range crew {
		for _, server := range plan.servers {
			needed[server] = true
		}
	}
	s.servers, err = connectAll(ctx, needed)
	if err != nil {
		return err
	}
	for agent, plan := range crew {
		var servers []*mcptool.Server
		for _, server := range plan.servers {
			servers = append(servers, s.servers[server])
		}
		// Sub-agents are tools too, so a server's tool must not take one of their names.
		taken := make([]tool.Tool, len(agent.Agents))
		for i, sub := range agent.Agents {
			taken[i].Name = sub.ToolName()
		}
		agent.Tools = mcptool.Merge(append(taken, agent.Tools...), servers...)[len(taken):]
	}
	// Only now are all the tools known that a toolChoice may name.
	for agent, plan := range crew {
		if err := agent.Validate(); err != nil {
			return plan.node.locate(err)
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
	if plan.unusable != nil {
		return nil, plan.unusable
	}
	opened, err := store.Open(ctx, plan.url)
	if err != nil && name != "" {
		err = fmt.Errorf("store %s: %w", name, err)
	}
	return opened, err
}

// Close ends the MCP servers and closes the stores. Shut the runtime down first,
// and let its webhooks finish with webhook.Close.
func (s *Setup) Close() (err error) {
	closeAll(s.servers)
	if s.Store != nil {
		err = s.Store.Close()
	}
	for _, named := range s.Stores {
		err = errors.Join(err, named.Close())
	}
	return err
}
