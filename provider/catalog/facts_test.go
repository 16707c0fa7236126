package catalog_test

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

func TestDefaultModelsAreKnownAndOffered(t *testing.T) {
	for _, vendor := range catalog.Vendors() {
		if vendor.DefaultModel == "" {
			continue
		}
		model := catalog.LookupModel(vendor.Name, vendor.DefaultModel)
		if model.Price == nil || model.Price.Input <= 0 || model.Price.Output <= 0 || model.ContextWindow < 100_000 {
			t.Errorf("%s/%s has the price %+v and the window %d", vendor.Name, vendor.DefaultModel, model.Price, model.ContextWindow)
		}
		if model.Withdrawn || model.Replacement != "" {
			t.Errorf("%s/%s is no longer offered", vendor.Name, vendor.DefaultModel)
		}
	}
}

func TestWindowsAreInputLimits(t *testing.T) {
	for origin, want := range map[llm.Origin]int{
		{Provider: "anthropic", Model: "claude-sonnet-5-6"}:            1_000_000,
		{Provider: "openai", Model: "gpt-5.4-mini"}:                    272_000,
		{Provider: "openai", Model: "gpt-5.5"}:                         922_000,
		{Provider: "openai", Model: "gpt-5.5-2030-01-01"}:              922_000,
		{Provider: "openrouter", Model: "openai/gpt-5.4-mini"}:         272_000,
		{Provider: "openrouter", Model: "anthropic/claude-sonnet-4.5"}: 200_000,
		{Provider: "openrouter", Model: "openai/gpt-oss-120b"}:         131_072,
		{Provider: "local", Model: "gpt-5.5"}:                          0,
	} {
		if got := catalog.LookupModel(origin.Provider, origin.Model).ContextWindow; got != want {
			t.Errorf("%v: got %d, want %d", origin, got, want)
		}
	}
}

func TestWithdrawnModelsAreNotListed(t *testing.T) {
	together, _ := catalog.LookupVendor("together")
	names := catalog.ModelNames(together)
	if names[0] != together.DefaultModel || !slices.Contains(names, "moonshotai/Kimi-K3") || slices.Contains(names, "deepseek-ai/DeepSeek-V3") {
		t.Errorf("got %q", names)
	}
	if got := catalog.LookupModel("together", "openai/gpt-oss-120b").Replacement; got != together.DefaultModel {
		t.Errorf("got the replacement %q", got)
	}
}

func TestSchemasAndForcedTools(t *testing.T) {
	for name, want := range map[string][2]string{
		"gpt-4-turbo":                 {"never", ""},
		"gpt-4o":                      {"", ""},
		"claude-sonnet-4-20250514":    {"never", "without reasoning"},
		"claude-haiku-4-5":            {"", "without reasoning"},
		"claude-haiku-5-5":            {"", ""},
		"claude-sonnet-5-6":           {"", "never"},
		"gemini-2.5-flash":            {"without tools", ""},
		"gemini-3.8-flash":            {"", ""},
		"x-ai/grok-4.5":               {"", ""},
		"openai/gpt-oss-120b":         {"without tools", ""},
		"meta-llama/llama-4-maverick": {"without tools", ""},
	} {
		if model := catalog.LookupModel("proxy", name); [2]string{model.OutputSchema, model.ForcedTools} != want {
			t.Errorf("%s: got %+v, want %q", name, model.Abilities, want)
		}
	}
}

func TestDeveloperMessage(t *testing.T) {
	for name, want := range map[string]bool{"gpt-5.6": false, "gpt-6-astra": false, "gpt-6.1-sol": false, "gpt-6.2-sol": true, "gpt-6.3-astra": true, "gpt-7": true} {
		if got := catalog.LookupModel("openai", name).DeveloperMessage; got != want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestGatewayNamesHaveTheirFamily(t *testing.T) {
	for atGateway, atMaker := range map[string]string{
		"anthropic/claude-sonnet-5.5":      "claude-sonnet-5-5",
		"anthropic/claude-haiku-4.5:nitro": "claude-haiku-4-5",
		"google/gemini-3.8-flash":          "gemini-3.8-flash",
	} {
		if diff := cmp.Diff(catalog.LookupModel("proxy", atMaker).Abilities, catalog.LookupModel("openrouter", atGateway).Abilities); diff != "" {
			t.Errorf("%s (-want +got):\n%s", atGateway, diff)
		}
	}
}
