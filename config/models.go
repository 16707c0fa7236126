package config

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/anthropic"
	"github.com/freshet-run/freshet/provider/catalog"
	"github.com/freshet-run/freshet/provider/gemini"
	"github.com/freshet-run/freshet/provider/openai"
	"github.com/freshet-run/freshet/provider/relay"
)

var wires = map[string]func(string, *provider.Options) provider.Model{
	catalog.OpenAIChat:      openai.NewChat,
	catalog.OpenAIResponses: openai.New,
	catalog.Anthropic:       anthropic.New,
	catalog.Gemini:          gemini.New,
}

type providerPlan struct {
	wire     string
	options  provider.Options
	models   map[string]modelSpec
	unusable error
	// lacksBaseURL is set if the base URL needs a variable that is not set.
	lacksBaseURL bool
}

type modelPlan struct {
	model    provider.Model
	node     *node
	unusable error
}

// canonical returns a provider's name with any alias resolved, so that the
// settings for google also hold for its alias gemini.
func canonical(name string) string {
	vendor, _ := catalog.LookupVendor(name)
	return cmp.Or(vendor.Name, name)
}

func (b *builder) planProviders() error {
	b.providers = map[string]providerPlan{}
	for _, e := range b.file.Providers {
		name, spec := canonical(e.name), e.value
		_, known := catalog.LookupVendor(name)
		_, repeated := b.providers[name]
		switch {
		case repeated:
			return spec.errorf("is another name for %s, which is already defined", name)
		case strings.Contains(name, "/"):
			return spec.errorf("a provider's name cannot hold a slash")
		case !known && spec.Wire == "" && spec.get("wire").unset() == nil:
			return spec.errorf("wire is required, as this is not a known vendor; use one of: %s",
				strings.Join(slices.Sorted(maps.Keys(wires)), ", "))
		case !known && spec.BaseURL == "" && spec.get("baseURL").unset() == nil:
			return spec.errorf("baseURL is required, as this is not a known vendor")
		}
		plan := b.planProvider(name, spec)
		if err := plan.checkAddress(); err != nil {
			return spec.errorAt(spec.at("baseURL").line, "%w", err)
		}
		b.providers[name] = plan
	}
	return nil
}

func (b *builder) planProvider(name string, spec providerSpec) providerPlan {
	vendor, _ := catalog.LookupVendor(name)
	// A key from the real environment is left for the provider to find, because its
	// errors can then name the variable.
	if key := keyOf(vendor, b.Getenv); spec.APIKey == "" && spec.BaseURL == "" && key != keyOf(vendor, os.Getenv) {
		spec.APIKey = key
	}
	return providerPlan{
		wire: cmp.Or(spec.Wire, vendor.Wire, catalog.OpenAIChat),
		options: provider.Options{
			Vendor:       name,
			BaseURL:      spec.BaseURL,
			APIKey:       spec.APIKey,
			Headers:      spec.Headers.byName(),
			StallTimeout: spec.StallTimeout,

			IgnoreEnvironment: b.host != nil,
		},
		models:       spec.Models.byName(),
		unusable:     spec.unset(),
		lacksBaseURL: spec.get("baseURL").unset() != nil || cmp.Or(spec.BaseURL, vendor.BaseURL) == "",
	}
}

func keyOf(vendor catalog.Vendor, getenv func(string) string) string {
	for _, name := range vendor.KeyVars {
		if key := strings.TrimSpace(getenv(name)); key != "" {
			return key
		}
	}
	return ""
}

func (p providerPlan) model(name string) provider.Model {
	facts := p.models[name]
	p.options.ContextWindow, p.options.TakesTemperature = facts.ContextWindow, facts.Temperature
	if price := facts.Price; price != nil {
		p.options.Price = &llm.Price{Input: price.Input, Output: price.Output, CacheRead: price.CacheRead, CacheWrite: price.CacheWrite}
	}
	return wires[p.wire](name, &p.options)
}

// checkWithoutKey finds what would be wrong with a model whatever the
// environment holds: a malformed address, or a model that has been retired.
func (p providerPlan) checkWithoutKey(name string) error {
	if p.lacksBaseURL {
		return nil
	}
	p.options.APIKey = "unchecked"
	return p.model(name).Check()
}

// checkAddress finds what would be wrong with any model of the provider.
func (p providerPlan) checkAddress() error {
	if err := p.checkWithoutKey("any"); err != nil {
		_, problem, _ := strings.Cut(err.Error(), "/any: ")
		return errors.New(problem)
	}
	return nil
}

// planModels returns an agent's model, then its fallbacks.
func (b *builder) planModels(spec agentSpec) ([]modelPlan, error) {
	names, nodes := []string{spec.Model}, []*node{spec.get("model")}
	if b.Model != "" {
		nodes[0].dropVariables()
		names[0], nodes[0] = b.Model, flag("model", b.Model)
	}
	if names[0] == "" && nodes[0].unset() == nil {
		return nil, spec.at("model").errorf("a model is required, such as model: %s", exampleModel())
	}
	if len(spec.Fallback) > 0 {
		names, nodes = append(names, spec.Fallback...), append(nodes, spec.get("fallback").children...)
	}
	plans := make([]modelPlan, len(names))
	for i, name := range names {
		var err error
		plans[i], err = b.planModel(name, nodes[i])
		if err != nil {
			return nil, err
		}
	}
	return plans, nil
}

func (b *builder) planModel(full string, n *node) (modelPlan, error) {
	if err := n.unset(); err != nil {
		return unusableModel(n, err), nil // Open reports it
	}
	if name, ok := strings.CutPrefix(full, relay.Provider+"/"); ok && name != "" && b.host != nil {
		return modelPlan{model: relay.New(name), node: n}, nil
	}
	plan, name, err := b.findProvider(full, n)
	if err != nil {
		return modelPlan{}, err
	}
	if err := plan.checkWithoutKey(name); err != nil {
		return modelPlan{}, n.errorf("%w", err)
	}
	return modelPlan{plan.model(name), n, plan.unusable}, nil
}

// unusableModel returns the plan of a model that will never be called. It lets the
// rest of an agent be checked.
func unusableModel(n *node, why error) modelPlan {
	return modelPlan{openai.New("unset", &provider.Options{BaseURL: placeholderURL, Price: &llm.Price{}}), n, why}
}

// check reports what keeps the model from being called, such as a missing key.
func (m modelPlan) check() error {
	if err := m.model.Check(); m.unusable == nil && err != nil {
		return m.node.errorf("%w", err)
	}
	return m.unusable
}

// findProvider takes "provider/model" apart.
func (b *builder) findProvider(full string, n *node) (plan providerPlan, model string, err error) {
	prefix, model, _ := strings.Cut(full, "/")
	prefix, model = strings.TrimSpace(prefix), strings.TrimSpace(model)
	if prefix == "" || model == "" {
		return plan, "", n.errorf("is %q, but must be provider/model, such as %s", redactName(n.text), exampleModel())
	}
	plan, ok := b.provider(prefix)
	if !ok {
		shown, _, _ := strings.Cut(n.text, "/")
		return plan, "", n.errorf("%w", unknown("provider", prefix, shown, b.providerNames()))
	}
	return plan, model, nil
}

// provider returns a provider of the file, or else a known vendor.
func (b *builder) provider(name string) (providerPlan, bool) {
	if plan, defined := b.providers[canonical(name)]; defined {
		return plan, true
	}
	if plan, onServer := cmp.Or(b.host, &Config{}).providers[canonical(name)]; onServer {
		return plan, true
	}
	vendor, known := catalog.LookupVendor(name)
	return b.planProvider(vendor.Name, providerSpec{}), known
}

func (b *builder) providerNames() []string {
	names := b.file.Providers.names()
	for _, vendor := range catalog.Vendors() {
		if _, defined := b.providers[vendor.Name]; !defined {
			names = append(names, vendor.Name)
		}
	}
	return names
}
