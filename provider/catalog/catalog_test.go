package catalog_test

import (
	"testing"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

func TestVendors(t *testing.T) {
	for _, vendor := range catalog.Vendors() {
		if vendor.Wire == "" || len(vendor.KeyVars) == 0 || vendor.BaseURL+vendor.BaseURLVar == "" {
			t.Errorf("%+v is incomplete", vendor)
		}
		if catalog.LookupModel(vendor.Name, vendor.DefaultModel).Replacement != "" {
			t.Errorf("the default model of %s is retired", vendor.Name)
		}
	}
	if vendor, ok := catalog.LookupVendor("GEMINI"); !ok || vendor.Name != "google" {
		t.Errorf("got %+v", vendor)
	}
	if vendor, ok := catalog.LookupVendor("local"); ok {
		t.Errorf("got %+v", vendor)
	}
}

func TestPrices(t *testing.T) {
	for origin, want := range map[llm.Origin]llm.Price{
		{Provider: "anthropic", Model: "claude-haiku-4-5"}: {Input: 1, Output: 5, CacheRead: 0.1, CacheWrite: 1.25},
		{Provider: "qiniu", Model: "z-ai/glm-5"}:           {Input: 0.56, Output: 2.5},
		{Provider: "gemini", Model: "gemini-3.8-flash"}:    {Input: 1.5, Output: 7.5, CacheRead: 0.15},
	} {
		if got := catalog.LookupModel(origin.Provider, origin.Model); got.Price == nil || *got.Price != want || got.ContextWindow == 0 {
			t.Errorf("%v: got %+v at %+v", origin, got, got.Price)
		}
	}
	for _, origin := range []llm.Origin{{Provider: "local", Model: "gpt-4o"}, {Provider: "openai", Model: "gpt-9"}, {Provider: "openai", Model: "gpt-4o-2024-01-01"}} {
		if got := catalog.LookupModel(origin.Provider, origin.Model).Price; got != nil {
			t.Errorf("%v: got %+v, want an unknown price", origin, got)
		}
	}
}

func TestFamilies(t *testing.T) {
	for name, want := range map[string]string{
		"claude-sonnet-4-20250514": "budget/without reasoning", "claude-opus-4-6": "adaptive/without reasoning",
		"claude-opus-4-7": "adaptive/never", "claude-opus-5": "adaptive/never", "claude-haiku-5-5": "bound/never",
		"claude-fable-5-2": "bound/never", "claude-opus-6": "bound/never", "claude-4.5-sonnet": "/",
		"gpt-4o": "/", "gpt-5.4": "/without reasoning", "gpt-6.3-astra": "/never", "o3": "/never", "gpt-oss:20b": "/",
	} {
		if model := catalog.LookupModel("proxy", name); model.Thinking+"/"+model.Temperature != want {
			t.Errorf("%s: got %+v, want %s", name, model.Abilities, want)
		}
	}
}

func TestRetirements(t *testing.T) {
	for vendor, names := range map[string][]string{
		"openai":    {"gpt-4", "gpt-4-turbo", "gpt-3.5-turbo"},
		"anthropic": {"claude-3-opus-20240229", "claude-3-haiku-20240307", "claude-sonnet-4-5"},
		"google":    {"gemini-pro", "gemini-pro-vision", "gemini-2.0-flash"},
	} {
		for _, name := range names {
			next := catalog.LookupModel(vendor, name).Replacement
			if next == "" || catalog.LookupModel(vendor, next).Replacement != "" || catalog.LookupModel("azure", name).Replacement != "" {
				t.Errorf("%s/%s: got replacement %q", vendor, name, next)
			}
		}
	}
}
