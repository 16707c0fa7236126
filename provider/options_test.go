package provider_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/anthropic"
	"github.com/freshet-run/freshet/provider/catalog"
	"github.com/freshet-run/freshet/provider/gemini"
	"github.com/freshet-run/freshet/provider/openai"
)

func TestEndpointsAndKeys(t *testing.T) {
	const proxy = "http://proxy.invalid/v1"
	type options = provider.Options
	for _, tc := range []struct {
		name  string
		build func(string, *provider.Options) provider.Model
		model string
		opts  options
		env   string
		want  string // the provider, URL and key, or else part of Check's error
	}{
		{"OpenAI", openai.New, "m", options{}, "OPENAI_API_KEY=k", "openai https://api.openai.com/v1/responses Bearer k"},
		{"Anthropic", anthropic.New, "m", options{}, "ANTHROPIC_API_KEY=k\r", "anthropic https://api.anthropic.com/v1/messages k"},
		{"Gemini", gemini.New, "models/a?b", options{Vendor: "Gemini"}, "GOOGLE_API_KEY=k",
			"google https://generativelanguage.googleapis.com/v1beta/models/a%3Fb:streamGenerateContent?alt=sse k"},
		{"Azure", openai.NewChat, "m", options{Vendor: "azure"}, "AZURE_OPENAI_API_KEY=k AZURE_OPENAI_ENDPOINT=https://r.invalid/", "azure https://r.invalid/openai/v1/chat/completions k"},
		{"a local vendor", openai.NewChat, "m", options{Vendor: "llama.cpp"}, "OPENAI_API_KEY=k", "llamacpp http://127.0.0.1:8080/v1/chat/completions "},
		{"OPENAI_BASE_URL", openai.New, "gpt-4", options{}, "OPENAI_API_KEY=k OPENAI_BASE_URL=" + proxy + "/", "openai " + proxy + "/responses Bearer k"},
		{"ANTHROPIC_BASE_URL", anthropic.New, "m", options{}, "ANTHROPIC_API_KEY=k ANTHROPIC_BASE_URL=http://proxy.invalid", "anthropic " + proxy + "/messages k"},
		{"a query", openai.NewChat, "m", options{BaseURL: proxy + "/chat/completions?api-version=1"}, "", "openai " + proxy + "/chat/completions?api-version=1 "},
		{"a named vendor's proxy", openai.New, "m", options{Vendor: "openai", BaseURL: proxy}, "OPENAI_API_KEY=k", "openai " + proxy + "/responses Bearer k"},
		{"a key in a header", anthropic.New, "m", options{Headers: map[string]string{"Authorization": "t"}}, "", "anthropic https://api.anthropic.com/v1/messages t"},
		{"a vendor's other wire", anthropic.New, "m", options{BaseURL: "https://api.deepseek.com/anthropic/v1"}, "DEEPSEEK_API_KEY=k ANTHROPIC_API_KEY=no",
			"deepseek https://api.deepseek.com/anthropic/v1/messages k"},

		{"no key for an unknown name", openai.NewChat, "m", options{Vendor: "local", BaseURL: proxy}, "OPENAI_API_KEY=k LOCAL_API_KEY=k", "local " + proxy + "/chat/completions "},
		{"no key for an unnamed address", openai.NewChat, "m", options{BaseURL: proxy}, "OPENAI_API_KEY=k", "openai " + proxy + "/chat/completions "},
		{"no key for another wire", anthropic.New, "m", options{Vendor: "openai", BaseURL: proxy}, "OPENAI_API_KEY=k ANTHROPIC_API_KEY=k", "openai " + proxy + "/messages "},
		{"no key for another vendor", openai.NewChat, "m", options{Vendor: "openai", BaseURL: "https://api.groq.com/openai/v1"}, "OPENAI_API_KEY=k", "no API key; set the provider's apiKey"},
		{"no key from an ignored environment", openai.New, "m", options{IgnoreEnvironment: true}, "OPENAI_API_KEY=k", "no API key; set the provider's apiKey"},
		{"no URL from an ignored environment", openai.New, "m", options{IgnoreEnvironment: true, APIKey: "own"}, "OPENAI_BASE_URL=" + proxy, "openai https://api.openai.com/v1/responses Bearer own"},

		{"a missing key", gemini.New, "m", options{}, "", "google/m: no API key; set GEMINI_API_KEY"},
		{"a missing URL", openai.NewChat, "m", options{Vendor: "azure", APIKey: "k"}, "", "no base URL; set AZURE_OPENAI_ENDPOINT"},
		{"an unknown name", openai.NewChat, "m", options{Vendor: "local"}, "", "no base URL"},
		{"a bad URL", openai.NewChat, "m", options{BaseURL: "localhost:8080"}, "", "not an HTTP address"},
		{"a bad key", openai.New, "m", options{APIKey: "a\nb"}, "", "line break"},
		{"no model", openai.New, "", options{}, "", "no model is named"},
		{"a retired model", anthropic.New, "claude-3-5-sonnet-20241022", options{}, "", "retired; use a current one, such as anthropic/claude-sonnet-5-6"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			for _, vendor := range catalog.Vendors() {
				for _, name := range append([]string{vendor.BaseURLVar}, vendor.KeyVars...) {
					if name != "" {
						t.Setenv(name, "")
					}
				}
			}
			for setting := range strings.SplitSeq(tc.env, " ") {
				if name, value, ok := strings.Cut(setting, "="); ok {
					t.Setenv(name, value)
				}
			}
			var got string
			tc.opts.HTTPClient = &http.Client{Transport: roundTripper(func(r *http.Request) (*http.Response, error) {
				got = r.URL.String() + " "
				for _, name := range []string{"Authorization", "Api-Key", "X-Api-Key", "X-Goog-Api-Key"} {
					got += r.Header.Get(name)
				}
				return nil, errors.New("no network in this test")
			})}
			model := tc.build(tc.model, &tc.opts)
			_, err := stream(t, model, hello())
			if unusable := model.Check(); unusable != nil {
				mustContain(t, unusable.Error(), tc.want)
				if !errors.Is(err, unusable) || got != "" {
					t.Errorf("Stream gave %v and sent %q", err, got)
				}
			} else if sent := model.Info().Provider + " " + got; sent != tc.want {
				t.Errorf("got  %s\nwant %s", sent, tc.want)
			}
		})
	}
}
