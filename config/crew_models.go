package config

import (
	"cmp"
	"net/url"
	"strings"

	"github.com/freshet-run/freshet/provider/catalog"
)

// crewVendors are the providers that Freshet knows by another name.
var crewVendors = map[string]string{"openai-responses": "openai", "azure-openai": "azure", "google-gemini": "google", "grok": "xai"}

// planMemberModel builds the model of an AxCrew agent. One that Freshet cannot
// call is only a warning, since the file's other agents may be wanted.
func (b *builder) planMemberModel(m memberSpec) (modelPlan, error) {
	if b.Model != "" {
		return b.planModel(b.Model, flag("model", b.Model))
	}
	name, model, n := strings.ToLower(m.Provider), cmp.Or(m.ProviderArgs.DeploymentName, m.AI.Model), m.at("ai", "model")
	if name == "" || model == "" {
		return modelPlan{}, m.errorf("provider and ai.model are required")
	}
	p, known := b.provider(cmp.Or(crewVendors[name], name))
	vendor, _ := catalog.LookupVendor(p.options.Vendor)
	address := m.address(vendor.Name)
	switch {
	case address == "" && !known:
		return b.warnOfModel(m.at("provider"), cannotCall, "the provider "+redactName(name)), nil
	case address == "" && m.ProviderArgs.ProjectID != "":
		return b.warnOfModel(m.at("providerArgs"), cannotCall, "Vertex AI"), nil
	case !known:
		p.options.Vendor = name
		b.warn(m.at("provider").errorf("Freshet does not know %s, and will speak OpenAI's Chat Completions to its apiURL", redactName(name)))
	}

	key := b.memberKey(m, vendor.Local)
	p.options.APIKey = cmp.Or(key, p.options.APIKey)
	if address != "" {
		p.options.BaseURL, p.options.APIKey, p.lacksBaseURL = address, key, false
		if name == "openai" || vendor.Name == "azure" {
			p.wire = catalog.OpenAIChat
		}
		// Such an address is seldom the vendor's own. It gets neither the
		// vendor's quirks nor a key that the file does not name.
		if vendor.Name == "openai" || vendor.Name == "anthropic" || vendor.Name == "google" {
			p.options.Vendor = ""
		}
	}
	if err := p.checkAddress(); err != nil {
		return modelPlan{}, m.at("apiURL").errorf("%w", err)
	}
	if retired := p.checkWithoutKey(model); retired != nil {
		return b.warnOfModel(n, "%w", retired), nil
	}
	return modelPlan{p.model(model), n, p.unusable}, nil
}

const cannotCall = "Freshet cannot call %s; set apiURL to an API that it speaks, or run with --model"

// warnOfModel makes a problem a warning now, and an error when the agent is opened.
func (b *builder) warnOfModel(n *node, format string, args ...any) modelPlan {
	problem := n.errorf(format, args...)
	b.warn(problem)
	return unusableModel(n, problem)
}

// memberKey returns an agent's API key. It records the variable that
// providerKeyName names, so that a missing one is reported like a ${NAME}.
func (b *builder) memberKey(m memberSpec, optional bool) string {
	if m.APIKey != "" || m.KeyName == "" {
		return m.APIKey
	}
	key := strings.TrimSpace(b.Getenv(m.KeyName))
	n := m.get("providerKeyName")
	n.variables = []variable{{node: n, name: redactName(m.KeyName), value: key, missing: key == "" && !optional}}
	return key
}

// address returns the base URL that the agent's settings give, if any.
func (m memberSpec) address(vendor string) string {
	args := m.ProviderArgs
	address := cmp.Or(m.APIURL, args.URL)
	if u, err := url.Parse(address); vendor == "ollama" && err == nil && u.Host != "" && strings.Trim(u.Path, "/") == "" {
		return u.JoinPath("v1").String() // AxCrew's manual leaves it out
	}
	if vendor != "azure" || address != "" || args.ResourceName == "" {
		return address
	}
	address = strings.TrimRight(args.ResourceName, "/")
	if !strings.Contains(address, "://") {
		address = "https://" + address + ".openai.azure.com"
	}
	if args.DeploymentName == "" || args.Version == "" {
		return address + "/openai/v1"
	}
	version := strings.TrimPrefix(args.Version, "api-version=")
	return address + "/openai/deployments/" + url.PathEscape(args.DeploymentName) + "?api-version=" + url.QueryEscape(version)
}
