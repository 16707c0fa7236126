package config

import (
	"cmp"
	"errors"
	"path/filepath"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/store"
)

// A builder turns a decoded file into a Config, and checks what decoding could
// not: the names that refer to each other, and each agent, tool and store.
type builder struct {
	Options
	file      fileSpec
	providers map[string]providerPlan
	tools     map[string]toolPlan
}

// The plans hold what has been built, and in unset what keeps it from being
// used: a variable that it needs.
type (
	agentPlan struct {
		agent  freshet.Agent
		models []modelPlan
		store  string
		unset  error
	}
	storePlan struct {
		url   string
		unset error
	}
)

func (b *builder) build() (*Config, error) {
	file := b.file
	if len(file.Agents) == 0 {
		return nil, file.at("agents").errorf("needs at least one agent")
	}
	c := &Config{Server: file.Server, root: file.node}
	var err error
	if b.Store != "" {
		file.get("store").forget()
		c.store, err = planStore(b.Store, "", flag("store", b.Store))
	} else {
		c.store, err = planStore(cmp.Or(file.Store, DefaultStore), file.file, cmp.Or(file.get("store"), &node{}))
	}
	if err = cmp.Or(err, b.planProviders(), b.planTools()); err != nil {
		return nil, err
	}
	for _, e := range file.Stores {
		plan, err := planStore(e.value, file.file, e.node)
		if err != nil {
			return nil, err
		}
		c.stores = append(c.stores, entry[storePlan]{name: e.name, value: plan})
	}
	for _, e := range file.Agents {
		plan, err := b.planAgent(e.name, e.value)
		if err != nil {
			return nil, err
		}
		c.agents = append(c.agents, entry[agentPlan]{name: e.name, value: plan})
	}
	return c, nil
}

// forget drops the variables of a value that a flag has replaced.
func (n *node) forget() {
	if n != nil {
		n.variables = nil
	}
}

// planStore checks a URL, and makes a SQLite path in it relative to file.
func planStore(url, file string, n *node) (storePlan, error) {
	plan := storePlan{url: url, unset: n.unset()}
	if plan.unset != nil {
		return plan, nil //nolint:nilerr // it is kept for Open
	}
	if err := store.Check(url); err != nil {
		return plan, n.errorf("%w", err)
	}
	if path, ok := strings.CutPrefix(url, "sqlite:"); ok {
		if path = strings.TrimPrefix(path, "//"); !filepath.IsAbs(path) {
			plan.url = "sqlite:" + filepath.Join(filepath.Dir(file), path)
		}
	}
	return plan, nil
}

func (b *builder) planAgent(name string, spec agentSpec) (agentPlan, error) {
	plan := agentPlan{agent: spec.settings(name), store: spec.Store}
	if spec.Store != "" && b.file.get("stores", spec.Store) == nil {
		n := spec.at("store")
		return plan, n.errorf("takes a name from stores: %w", unknown("store", spec.Store, n.text, b.file.Stores.names()))
	}
	var err error
	if plan.models, err = b.planModels(spec); err != nil {
		return plan, err
	}
	plan.unset, plan.agent.Model = cmp.Or(spec.unset(), plan.models[0].unset), plan.models[0].model
	for _, fallback := range plan.models[1:] {
		plan.unset, plan.agent.Fallback = cmp.Or(plan.unset, fallback.unset), append(plan.agent.Fallback, fallback.model)
	}
	for _, ref := range spec.Tools {
		if ref.inline == nil && ref.node.unset() != nil {
			continue
		}
		t, err := b.resolveTool(ref)
		if err != nil {
			return plan, err
		}
		plan.unset, plan.agent.Tools = cmp.Or(plan.unset, t.unset), append(plan.agent.Tools, t.tool)
	}
	err = plan.agent.Validate()
	if setting, ok := errors.AsType[*freshet.SettingError](err); ok {
		err = spec.at(strings.Split(setting.Setting, ".")...).errorf("%s", setting.Problem)
	}
	return plan, err
}

// settings returns the agent, but for what it refers to by name.
func (spec agentSpec) settings(name string) freshet.Agent {
	agent := freshet.Agent{
		Name:             name,
		Description:      spec.Description,
		System:           spec.System,
		ManualTools:      spec.AutoExecuteTools != nil && !*spec.AutoExecuteTools,
		MaxParallelTools: spec.MaxParallelTools,
		MaxSteps:         spec.MaxSteps,
		Timeout:          spec.Timeout,
		Temperature:      spec.Temperature,
		MaxOutputTokens:  spec.MaxOutputTokens,
		Reasoning:        spec.Reasoning,
		Memory:           freshet.Memory(spec.Memory),
		History:          spec.History,
		WhenBusy:         spec.WhenBusy,
		OnDisconnect:     spec.OnDisconnect,
	}
	if spec.MaxRetries != nil {
		agent.MaxRetries = cmp.Or(*spec.MaxRetries, -1) // to an Agent, zero means the default
	}
	return agent
}
