package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/builtin"
	"github.com/freshet-run/freshet/tool/mcptool"
)

// crewMaxSteps is AxCrew's default for maxSteps.
const crewMaxSteps = 25

var crewFunctions = map[string]func() tool.Tool{
	"CurrentDateTime":  builtin.CurrentDateTime,
	"DaysBetweenDates": builtin.DaysBetweenDates,
}

var crewEfforts = map[string]llm.Effort{
	"none": llm.EffortNone, "minimal": llm.EffortMinimal, "low": llm.EffortLow, "medium": llm.EffortMedium,
	"high": llm.EffortHigh, "xhigh": llm.EffortMax, "highest": llm.EffortMax,
}

// planCrew adds the agents of an AxCrew file.
func (b *builder) planCrew(c *Config) error {
	taken := c.agents.byName()
	for _, m := range b.file.Crew {
		if _, repeated := taken[m.Name]; repeated {
			b.warn(m.at("name").errorf("another agent has this name, so this one is left out"))
			continue
		}
		plan, err := b.planMember(m)
		if err != nil {
			return err
		}
		c.agents, taken[m.Name] = append(c.agents, entry[agentPlan]{name: m.Name, value: plan}), plan
	}
	return nil
}

func (b *builder) planMember(m memberSpec) (agentPlan, error) {
	model, err := b.planMemberModel(m)
	if err != nil {
		return agentPlan{}, err
	}
	plan, err := newAgentPlan(m.Name, agentSpec{
		source:          m.source,
		Description:     m.Description,
		System:          cmp.Or(m.Definition, m.Prompt, m.Description),
		Signature:       m.Signature,
		Agents:          m.Agents,
		MaxSteps:        cmp.Or(m.Options.MaxSteps, crewMaxSteps),
		MaxRetries:      m.Options.MaxRetries,
		Temperature:     cmp.Or(m.AI.Temperature, new(0.0)), // AxCrew's default
		MaxOutputTokens: m.AI.MaxTokens,
		Reasoning:       cmp.Or(effort(m.get("options", "thinkingTokenBudget")), effort(m.get("ai", "reasoningEffort"))),
	}, []modelPlan{model})
	if err != nil {
		return plan, err
	}
	if m.ExecutionMode == "axagent" {
		b.warn(m.at("executionMode").errorf("Freshet has no axagent mode; the agent calls its tools and sub-agents directly, as with axgen"))
	}
	for i, example := range m.Examples {
		b.addExample(&plan, example, m.get("examples").children[i])
	}
	for i, name := range m.Functions {
		if !slices.Contains(m.Functions[:i], name) {
			b.addFunction(&plan, name, m.get("functions").children[i])
		}
	}
	for _, e := range m.MCPServers {
		server, err := planCrewServer(e.name, e.value, e.node)
		if err != nil {
			return plan, err
		}
		plan.servers = append(plan.servers, server)
	}
	return plan, m.locate(plan.agent.Validate())
}

// effort reads a setting that may be missing, and ignores a value that it does
// not know.
func effort(n *node) llm.Effort {
	if n == nil {
		return ""
	}
	effort, known := crewEfforts[strings.ToLower(n.text)]
	n.ignored = !known
	return effort
}

func (b *builder) addExample(plan *agentPlan, example jsontext.Value, n *node) {
	if plan.agent.Signature == nil {
		b.warn(n.errorf("is left out, as the agent has no signature"))
	} else if _, _, err := plan.agent.Signature.RenderExample(example); err != nil {
		b.warn(n.errorf("is left out: %w", err))
	} else {
		plan.agent.Examples = append(plan.agent.Examples, example)
	}
}

func (b *builder) addFunction(plan *agentPlan, name string, n *node) {
	function, registered := b.tools[name]
	if newTool := crewFunctions[name]; !registered && newTool != nil {
		function.tool = newTool()
		function.tool.Name = name // as the file's prompts spell it
	} else if !registered {
		err := n.errorf("the function %q is not registered, so %s cannot run; define it under tools, or pass it in config.Options.Functions", redactName(name), plan.agent.Name)
		b.warn(err)
		plan.unusable = err
		return
	}
	plan.agent.Tools, plan.unusable = append(plan.agent.Tools, function.tool), cmp.Or(plan.unusable, function.unusable)
}

// planCrewServer chooses the transport by the first key present, as AxCrew does.
func planCrewServer(name string, from crewServerSpec, n *node) (*serverPlan, error) {
	spec := mcpSpec{Headers: from.Options.Headers}
	if token := from.Options.Authorization; token != "" {
		spec.Headers = append(spec.Headers, entry[string]{name: "Authorization", value: token})
	}
	switch {
	case from.Command != "":
		spec = mcpSpec{Command: from.Command, Args: from.Args, Env: from.Env}
	case from.SSEURL != "":
		spec.URL, spec.Transport = from.SSEURL, mcptool.SSE
	case from.Endpoint != "":
		spec.URL = from.Endpoint
	default:
		return nil, n.errorf("needs command, sseUrl or mcpEndpoint")
	}
	spec.Tools = from.Tools
	plan, err := planServer(name, spec, n)
	plan.options.SkipMissing = true
	return plan, err
}
