package config_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

func TestCrewSettings(t *testing.T) {
	c := parse(t, `version: 3
crew:
- name: Writer
  description: Writes
  prompt: Unused
  definition: Keep ${THIS} as it is.
  signature: topic:string "a topic" -> post:string
  provider: OpenAI
  provider_key_name: KEY
  ai: {model: gpt-4o-mini, max_tokens: 99, topP: 0.9, stream: false}
  options: {debug: true, maxRetries: 0, thinkingTokenBudget: highest, codeExecution: false, googleSearchRetrieval: {mode: x}}
  functions: [CurrentDateTime, null, CurrentDateTime]
  examples: [{topic: tea, post: Hot.}, {stale: 1}]
  executionMode: axagent
  mcpServers:
    db: {mcpEndpoint: "`+mcpServer(t, "query", "drop")+`", tools: [query, gone], options: {authorization: Bearer hunter2}}
- {name: Writer}
`, env("KEY=k"))
	var warned []string
	for _, warning := range c.Warnings {
		warned = append(warned, strings.Split(warning, ": ")[1])
	}
	want := []string{"version", "crew[0].ai.topP", "crew[0].options.googleSearchRetrieval", "crew[0].examples[1]", "crew[0].executionMode", "crew[1].name"}
	if diff := cmp.Diff(want, warned); diff != "" {
		t.Error(diff)
	}
	a := *open(t, c).Agents[0]
	if got := fmt.Sprint(a.Model.Info().Origin, describe(a.Tools), len(a.Examples)); got != `openai/gpt-4o-mini["CurrentDateTime false false 0s" "query false false 0s"]1` {
		t.Error(got)
	}
	a.Model, a.Tools, a.Examples, a.Signature = nil, nil, nil, nil
	if diff := cmp.Diff(freshet.Agent{
		Name: "Writer", Description: "Writes", System: "Keep ${THIS} as it is.",
		MaxSteps: 25, MaxRetries: -1, Temperature: new(0.0), MaxOutputTokens: 99, Reasoning: llm.EffortMax,
	}, a); diff != "" {
		t.Error(diff)
	}
}

func TestCrewProviders(t *testing.T) {
	requests := make(chan string, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests <- strings.TrimSpace(r.RequestURI + " " + r.Header.Get("Authorization") + r.Header.Get("Api-Key") + r.Header.Get("X-Api-Key") + r.Header.Get("X-Goog-Api-Key"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer server.Close()
	t.Setenv("OPENAI_API_KEY", "unnamed")
	for settings, want := range map[string]string{
		`provider: openai, apiURL: "@/v1", providerKeyName: KEY`:            "/v1/chat/completions Bearer k",
		`provider: openai, apiURL: "@/v1", providerKeyName: KEY, apiKey: a`: "/v1/chat/completions Bearer a",
		`provider: openai, apiURL: "@/v1"`:                                  "/v1/chat/completions",
		`provider: openai-responses, apiURL: "@/v1", apiKey: a`:             "/v1/responses Bearer a",
		`provider: anthropic, apiURL: "@/v1", apiKey: a`:                    "/v1/messages a",
		`provider: google-gemini, apiURL: "@/v1beta", apiKey: a`:            "/v1beta/models/gemini-1.5-pro:streamGenerateContent?alt=sse a",
		`provider: grok, apiURL: "@/v1", apiKey: a`:                         "/v1/chat/completions Bearer a",
		`provider: reka, apiURL: "@/v1", apiKey: a`:                         "/v1/chat/completions Bearer a",
		`provider: ollama, apiURL: "@", providerKeyName: UNSET`:             "/v1/chat/completions",

		`provider: azure-openai, apiKey: a, providerArgs: {resourceName: "@"}`:                                  "/openai/v1/chat/completions a",
		`provider: azure-openai, apiKey: a, providerArgs: {resourceName: "@", deploymentName: d, version: v-1}`: "/openai/deployments/d/chat/completions?api-version=v-1 a",
	} {
		c := parse(t, `crew: [{name: a, ai: {model: gemini-1.5-pro}, `+strings.ReplaceAll(settings, "@", server.URL)+`}]`, env("KEY=k", "OPENAI_API_KEY=unnamed"))
		_, err := open(t, c).Agents[0].Model.Stream(t.Context(), &llm.Request{Messages: []llm.Message{llm.Text(llm.User, "Hi")}}, func(llm.Delta) {})
		if len(requests) == 0 {
			t.Errorf("%s sent nothing: %v", settings, err)
		} else if got := <-requests; got != want {
			t.Errorf("%s\n got %s\nwant %s", settings, got, want)
		}
	}
}

func TestCrewAgentsThatCannotRun(t *testing.T) {
	const file = `crew:
- {name: fine, provider: ollama, ai: {model: m}}
- {name: retired, provider: google-gemini, providerKeyName: UNSET, ai: {model: gemini-1.5-pro}}
- {name: wireless, provider: cohere, apiKey: k, ai: {model: m}}
- {name: vertex, provider: google-gemini, apiKey: k, ai: {model: m}, providerArgs: {projectId: p}}
- {name: keyless, provider: openai, providerKeyName: sk-hunter2, ai: {model: m}}
- {name: parent, provider: ollama, ai: {model: m}, agents: [wireless]}`
	c := parse(t, file, env())
	open(t, c, "fine")
	for agent, want := range map[string]string{
		"retired":  ":3: crew[1].ai.model: google/gemini-1.5-pro: this model has been retired",
		"wireless": ":4: crew[2].provider: Freshet cannot call the provider cohere",
		"vertex":   "cannot call Vertex AI",
		"keyless":  ":6: crew[4].providerKeyName: the environment variable",
		"parent":   "cohere",
	} {
		_, err := c.Open(t.Context(), agent)
		wantMistake(t, err, want)
		if !strings.Contains(strings.Join(c.Warnings, "\n"), want) {
			t.Errorf("no warning of %s in %q", want, c.Warnings)
		}
	}
	opts := env()
	opts.Model = "llamacpp/m"
	if c := parse(t, file, opts); c.Warnings != nil || open(t, c, "parent").Agents[0].Agents[0].Model.Info().String() != opts.Model {
		t.Errorf("on another model, the warnings are %q", c.Warnings)
	}
}

func TestCrewWithGoFunctions(t *testing.T) {
	model := mock.New(t, mock.Chat, mock.Call("Post", `{"title":"Tea"}`), mock.Call("Count", `{}`), mock.Say("Posts: 1"))
	file := fmt.Sprintf(`{"tools": {"Count": {"function": "return state.titles.length"}}, "crew": [
		{"name": "Blogger", "signature": "topic -> posts:number", "functions": ["Post", "Count"], "provider": "openai", "apiURL": %q, "ai": {"model": "m"}},
		{"name": "Other", "functions": ["Missing"], "provider": "ollama", "ai": {"model": "m"}}]}`, model.URL())
	post := tool.Func("Post", "Publish", func(ctx context.Context, in struct {
		Title string `json:"title"`
	}) (string, error) {
		return "posted", tool.CallFrom(ctx).UpdateState(func(state map[string]any) error {
			state["titles"] = []string{in.Title}
			return nil
		})
	})
	c := parse(t, file, &config.Options{Store: "none", Functions: []tool.Tool{post}})
	rt := freshet.New(nil)
	defer rt.Shutdown(t.Context()) //nolint:errcheck // the run has ended
	run := must(rt.Start(t.Context(), open(t, c, "Blogger").Agents[0], freshet.Input{Prompt: "Tea"}))
	if out := must(freshet.Output[map[string]int](t.Context(), run)); out["posts"] != 1 || model.LastRequest().Last().Text != "1" {
		t.Errorf("got %v after\n%s", out, model.LastRequest().Transcript())
	}
	_, err := c.Open(t.Context(), "Other")
	wantMistake(t, err, `:3: crew[1].functions[0]: the function "Missing" is not registered`)
}
