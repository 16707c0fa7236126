package config

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
)

// An agentPlan is an agent without the parts that Open adds: its store, its
// webhook, its MCP servers' tools and its sub-agents.
type agentPlan struct {
	agent     freshet.Agent
	node      *node
	models    []modelPlan
	servers   []*serverPlan
	subagents []string
	store     string
	webhook   webhookPlan
	unusable  error
}

func (b *builder) planAgent(name string, spec agentSpec) (agentPlan, error) {
	if spec.Store != "" && b.file.get("stores", spec.Store) == nil {
		n := spec.at("store")
		return agentPlan{}, n.errorf("takes a name from stores: %w", unknown("store", spec.Store, n.text, b.file.Stores.names()))
	}
	models, err := b.planModels(spec)
	if err != nil {
		return agentPlan{}, err
	}
	plan, err := newAgentPlan(name, spec, models)
	if err != nil {
		return plan, err
	}
	for _, ref := range spec.Tools {
		if err := b.addTool(&plan, ref); err != nil {
			return plan, err
		}
	}
	plan.webhook, err = b.planWebhook(spec.Webhook, spec.get("webhook"))
	if err != nil {
		return plan, err
	}
	if sig := plan.agent.Signature; sig != nil && len(sig.Outputs) > 0 && spec.OutputSchema != nil {
		b.warn(spec.at("signature").errorf("its outputs are not used, as outputSchema takes their place"))
	}
	if err := wire.CheckExtraBody(spec.ExtraBody); err != nil {
		return plan, spec.at("extraBody").errorf("%s", strings.TrimPrefix(err.Error(), "extraBody "))
	}
	agent := plan.agent
	if len(plan.subagents) > 0 || !plan.knowsTools() {
		agent.ToolChoice = "" // it may name a tool that the agent gets later
	}
	return plan, spec.locate(agent.Validate())
}

// knowsTools reports whether the plan has all of the agent's tools, apart from
// its sub-agents.
func (p agentPlan) knowsTools() bool { return len(p.servers) == 0 && p.unusable == nil }

// newAgentPlan starts a plan from the settings that refer to nothing else.
func newAgentPlan(name string, spec agentSpec, models []modelPlan) (agentPlan, error) {
	plan := agentPlan{agent: spec.settings(name), node: spec.node, models: models, subagents: spec.Agents, store: spec.Store}
	for _, setting := range spec.children {
		if setting.key != "webhook" { // a sub-agent's webhook is not used, so its variables may be missing
			plan.unusable = cmp.Or(plan.unusable, setting.unset())
		}
	}
	plan.agent.Model = models[0].model
	for _, fallback := range models[1:] {
		plan.agent.Fallback = append(plan.agent.Fallback, fallback.model)
	}
	schemaIsMissing := spec.get("outputSchema").unset() != nil
	if schemaIsMissing || spec.get("signature").unset() != nil || spec.get("examples").unset() != nil {
		plan.agent.Examples = nil // they cannot be checked
	}
	if schemaIsMissing || strings.TrimSpace(spec.Signature) == "" {
		return plan, nil //nolint:nilerr // Open reports it
	}
	parse := signature.Parse
	if spec.OutputSchema != nil {
		parse = signature.ParseInputs
	}
	var err error
	plan.agent.Signature, err = parse(spec.Signature)
	if syntax, ok := errors.AsType[*signature.SyntaxError](err); ok {
		n := spec.at("signature")
		err = n.errorAt(n.lineInFile(syntax.Line), "%s", strings.TrimPrefix(syntax.Error(), "signature, "))
	}
	return plan, err
}

// settings returns the agent without the things that it refers to by name.
func (spec agentSpec) settings(name string) freshet.Agent {
	return freshet.Agent{
		Name:             name,
		Description:      spec.Description,
		System:           spec.System,
		Examples:         spec.Examples,
		OutputSchema:     spec.OutputSchema,
		ToolChoice:       toolChoice(spec.ToolChoice),
		ExtraBody:        spec.ExtraBody,
		ManualTools:      spec.AutoExecuteTools != nil && !*spec.AutoExecuteTools,
		MaxParallelTools: spec.MaxParallelTools,
		MaxSteps:         spec.MaxSteps,
		Timeout:          spec.Timeout,
		Budget:           freshet.Budget(spec.Budget),
		MaxRetries:       retries(spec.MaxRetries),
		Temperature:      spec.Temperature,
		MaxOutputTokens:  spec.MaxOutputTokens,
		Reasoning:        spec.Reasoning,
		Memory:           freshet.Memory(spec.Memory),
		History:          spec.History,
		WhenBusy:         spec.WhenBusy,
		OnDisconnect:     spec.OnDisconnect,
	}
}

// toolChoice accepts auto, none and required in any letter case.
func toolChoice(written llm.ToolChoice) llm.ToolChoice {
	switch lower := llm.ToolChoice(strings.ToLower(string(written))); lower {
	case llm.ToolChoiceAuto, llm.ToolChoiceNone, llm.ToolChoiceRequired:
		return lower
	}
	return written
}

// checkCrews checks what depends on several agents: the names of sub-agents,
// cycles, and the prices that a budget needs.
func (c *Config) checkCrews() error {
	plans := c.agents.byName()
	for _, e := range c.agents {
		for i, name := range e.value.subagents {
			n := e.value.node.get("agents").children[i]
			if _, known := plans[name]; !known && n.unset() == nil {
				return n.errorf("%w", unknown("agent", name, n.text, c.AgentNames()))
			}
		}
	}
	agents := c.link()
	for _, e := range c.agents {
		if !e.value.knowsTools() {
			agents[e.name].ToolChoice = ""
		}
	}
	for _, e := range c.agents {
		if len(e.value.subagents) > 0 {
			if err := agents[e.name].Validate(); err != nil {
				return e.value.node.locate(err)
			}
		}
	}
	return nil
}

// link returns a new copy of each agent, with its sub-agents among the copies.
func (c *Config) link() map[string]*freshet.Agent {
	agents := make(map[string]*freshet.Agent, len(c.agents))
	for _, e := range c.agents {
		agent := e.value.agent
		agent.Tools, agent.Fallback, agent.Examples = slices.Clone(agent.Tools), slices.Clone(agent.Fallback), slices.Clone(agent.Examples)
		agents[e.name] = &agent
	}
	for _, e := range c.agents {
		parent := agents[e.name]
		for _, name := range e.value.subagents {
			if sub := agents[name]; sub != nil && !slices.Contains(parent.Agents, sub) {
				parent.Agents = append(parent.Agents, sub)
			}
		}
	}
	return agents
}

// allowForSlowTools keeps the default timeout from ending a run while a tool,
// such as videoGenerate, is still within its own.
func allowForSlowTools(agent *freshet.Agent) {
	var longest time.Duration
	for _, member := range agent.Crew() {
		for _, t := range member.Tools {
			longest = max(longest, t.Timeout)
		}
	}
	if agent.Timeout == 0 && longest >= freshet.DefaultTimeout {
		agent.Timeout = freshet.DefaultTimeout + longest
	}
}
