package config

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/httptool"
	"github.com/freshet-run/freshet/tool/jstool"
)

type toolPlan struct {
	tool     tool.Tool
	unusable error
}

func (b *builder) planTools() error {
	b.tools = map[string]toolPlan{}
	for _, e := range b.file.Tools.named {
		plan, err := planTool(e.name, e.value)
		if err != nil {
			return err
		}
		if _, repeated := b.tools[plan.tool.Name]; repeated {
			return e.node.errorf("two tools are named %s", plan.tool.Name)
		}
		b.tools[plan.tool.Name] = plan
	}
	for _, t := range b.Functions {
		if _, defined := b.tools[t.Name]; !defined {
			b.tools[t.Name] = toolPlan{tool: t}
		}
	}
	return nil
}

// addTool gives an agent a tool, or the tools of an MCP server.
func (b *builder) addTool(agent *agentPlan, ref toolRef) (err error) {
	plan, defined := b.tools[ref.name]
	switch server := b.servers[ref.name]; {
	case ref.inline != nil:
		plan, err = planTool("", *ref.inline)
	case ref.node.unset() != nil:
		return nil //nolint:nilerr // Open reports it
	case server != nil:
		agent.servers, agent.unusable = append(agent.servers, server), cmp.Or(agent.unusable, server.node.unset())
		return nil
	case defined:
	case builtins[ref.name] != nil:
		plan, err = b.planBuiltin(ref.name, ref.node)
	default:
		known := slices.Concat(slices.Sorted(maps.Keys(b.tools)), b.file.MCPServers.names(), slices.Sorted(maps.Keys(builtins)))
		return ref.node.errorf("%w", unknown("tool", ref.name, ref.node.text, known))
	}
	agent.agent.Tools, agent.unusable = append(agent.agent.Tools, plan.tool), cmp.Or(agent.unusable, plan.unusable)
	return err
}

// planTool builds a tool. Its key is empty if it is an item of a list.
func planTool(key string, spec toolSpec) (toolPlan, error) {
	def, n := spec.definition()
	t := tool.Tool{Name: cmp.Or(key, def.Name), Description: def.Description, MaxResultBytes: spec.MaxResultBytes}
	switch outer := spec.functionSpec; {
	case spec.Function.definition != nil && (outer.Name != "" || outer.Description != "" || outer.Parameters != nil):
		return toolPlan{}, n.errorf("put name, description and parameters either inside function or beside it, not both")
	case n.at("name").variables != nil:
		return toolPlan{}, n.at("name").errorf("a tool's name cannot come from the environment")
	case t.Name == "":
		return toolPlan{}, n.errorf("name is required")
	case def.Name != "" && def.Name != t.Name:
		return toolPlan{}, n.at("name").errorf("differs from the tool's key; remove it, or make them the same")
	}
	if err := t.Validate(); err != nil {
		return toolPlan{}, n.at("name").errorf("%w", err)
	}
	t.Parameters = def.Parameters
	if err := t.Validate(); err != nil {
		return toolPlan{}, n.at("parameters").errorf("%w", errors.Unwrap(err))
	}
	t, err := spec.implement(t)
	return spec.plan(t, spec.unset()), err
}

func (spec toolSpec) implement(t tool.Tool) (tool.Tool, error) {
	for _, key := range []string{"http", "function"} {
		if n := spec.get(key); n != nil && n.kind == nullKind {
			return t, n.errorf("is empty; fill it in, or remove it to let the caller run the tool")
		}
	}
	isHTTP, inFile, isInline := spec.HTTP != nil, spec.get("functionFile") != nil, spec.Function.source != nil
	switch {
	case isHTTP && (inFile || isInline) || inFile && isInline:
		return t, spec.errorf("takes only one of http, function and functionFile")
	case isHTTP:
		return spec.HTTP.implement(t, spec.get("http"))
	case inFile:
		return implementInFile(t, spec.FunctionFile, spec.get("functionFile"))
	case isInline:
		return implementInline(t, spec.Function.source)
	case spec.Approval:
		return t, spec.at("approval").errorf("needs http, function or functionFile: without one, the caller runs the tool")
	}
	return t, nil
}

// apply changes the settings of a tool that the file sets.
func (spec policySpec) apply(t *tool.Tool) {
	t.Approval = t.Approval || spec.Approval
	t.Hidden = t.Hidden || spec.Expose != nil && !*spec.Expose
	t.Idempotent = *cmp.Or(spec.Idempotent, &t.Idempotent)
	t.Timeout = cmp.Or(spec.Timeout, t.Timeout)
	t.MaxResultBytes = cmp.Or(spec.MaxResultBytes, t.MaxResultBytes)
}

func (spec policySpec) plan(t tool.Tool, unusable error) toolPlan {
	spec.apply(&t)
	return toolPlan{t, unusable}
}

func implementInline(t tool.Tool, n *node) (tool.Tool, error) {
	t, err := jstool.New(t.Name, t.Description, n.text, &jstool.Options{Parameters: t.Parameters, Line: n.blockLine})
	syntax, ok := errors.AsType[*jstool.SyntaxError](err)
	switch {
	case !ok:
		return t, err
	case n.blockLine > 0:
		return t, n.errorAt(syntax.Line, "%s", syntax.Problem)
	case syntax.Line > 1:
		return t, n.errorf("in its line %d: %s", syntax.Line, syntax.Problem)
	}
	return t, n.errorf("%s", syntax.Problem)
}

func implementInFile(t tool.Tool, path string, n *node) (tool.Tool, error) {
	if n.unset() != nil {
		return withPlaceholderRun(t), nil //nolint:nilerr // Open reports it
	}
	if path == "" {
		return t, n.errorf("is empty; name a file of JavaScript")
	}
	path = beside(n.file, path)
	source, err := readFile(path)
	if err != nil {
		// Not wrapped, or it would look as if the configuration were missing.
		return t, n.errorf("%s", err.Error())
	}
	source, err = toUTF8(path, source)
	if err != nil {
		return t, err
	}
	t, err = jstool.New(t.Name, t.Description, string(source), &jstool.Options{Parameters: t.Parameters})
	if syntax, ok := errors.AsType[*jstool.SyntaxError](err); ok {
		err = &Error{path, syntax.Line, errors.New(syntax.Problem)}
	}
	return t, err
}

// withPlaceholderRun completes a tool that needs a missing variable. The tool never runs,
// but without a Run it would count as one that the caller runs.
func withPlaceholderRun(t tool.Tool) tool.Tool {
	t.Run = func(context.Context, tool.Call) (string, error) { return "", errors.ErrUnsupported }
	return t
}

func (spec httpSpec) implement(t tool.Tool, n *node) (tool.Tool, error) {
	if cmp.Or(n.get("url").unset(), n.get("forwardHeaders").unset()) != nil {
		return withPlaceholderRun(t), nil //nolint:nilerr // Open reports it
	}
	opts := httptool.Options{
		Parameters:     t.Parameters,
		Method:         spec.Method,
		Headers:        spec.Headers.byName(),
		ForwardHeaders: spec.ForwardHeaders,
		MaxResultBytes: t.MaxResultBytes,
		Secrets:        n.secrets(redact.IsCredential),
	}
	t, err := httptool.New(t.Name, t.Description, spec.URL, &opts)
	return t, n.locate(err)
}
