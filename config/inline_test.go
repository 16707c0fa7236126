package config_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

// hostOf opens a server's configuration, and returns its builder of inline agents.
func hostOf(t *testing.T, yaml string) (*config.Inline, *config.Setup) {
	t.Helper()
	cfg := must(config.Parse("freshet.yaml", []byte("store: memory\nstores: {cache: none}\n"+yaml), nil))
	setup := must(cfg.Open(t.Context()))
	inline := cfg.Inline(setup, nil)
	t.Cleanup(func() { inline.Close(context.Background()); setup.Close() })
	return inline, setup
}

const plainHost = "agents: {own: {model: ollama/m, webhook: {url: 'http://127.0.0.1:1'}}}"

func runInline(t *testing.T, inline *config.Inline, definition string) *freshet.Agent {
	t.Helper()
	agent, release, err := inline.Agent(t.Context(), []byte(definition), "")
	if err != nil {
		t.Fatal(err)
	}
	run := must(freshet.New(nil).Start(t.Context(), agent, freshet.Input{Thread: "t", Prompt: "Hi", Terms: intake.Terms{Transient: true, Release: release}}))
	must(run.Wait(t.Context()))
	return agent
}

func TestARequestReachesNothingLocal(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-servers-key")
	t.Setenv("QINIU_API_KEY", "the-servers-key")
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{"type":"object"}`), 0o600); err != nil {
		t.Fatal(err)
	}
	inline, _ := hostOf(t, plainHost)
	agent := func(more string) string { return `{"agents":{"a":{"model":"ollama/m",` + more + `}}}` }
	beside := func(more string) string { return `{"agents":{"a":{"model":"ollama/m"}},` + more + `}` }
	for definition, want := range map[string]string{
		agent(`"tools":[{"name":"f","functionFile":"f.js"}]`):                                       "functionFile: cannot be used in a request",
		agent(`"tools":[{"name":"f","parameters":{"type":"object","$ref":"file://` + file + `"}}]`): "parameters",
		agent(`"tools":["webSearch"]`):                                                              "key",
		beside(`"mcpServers":{"m":{"command":"true"}}`):                                             "command: cannot be used in a request",
		beside(`"server":{}`):                                                                       "server: cannot be used in a request",
		`{"crew":[{"name":"a","provider":"openai","providerKeyName":"OPENAI_API_KEY"}]}`:            "crew: cannot be used in a request",
		`{"agents":{"a":{"model":"openai/gpt-4.1"}}}`:                                               "no API key",
		beside(`"store":"sqlite:` + file + `"`):                                                     "one of the server's stores",
		`{"stores":{"s":"sqlite:x"},"agents":{"a":{"model":"ollama/m","store":"s"}}}`:               "stores.s: must be",
		beside(`"store":"s3://bucket?endpoint=http://127.0.0.1:1"`):                                 "its own credentials",
		beside(`"store":"postgres://me@127.0.0.1:1/db"`):                                            "its own credentials",
		beside(`"store":"postgres://me:pw@127.0.0.1:1/db?sslkey=` + file + `"`):                     "only these parameters",
		beside(`"store":"postgres://me:pw@127.0.0.1:1/db?host=/tmp"`):                               "only these parameters",
		agent(`"maxStep":1`): `did you mean "maxSteps"`,
		`{"agents":{"a":{"model":"ollama/m"},"b":{"model":"ollama/m"}}}`: `choose one with "agent"`,
	} {
		if _, _, err := inline.Agent(t.Context(), []byte(definition), ""); !errors.Is(err, freshet.ErrInvalidInput) || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", definition, err, want)
		}
	}
}

func TestTheServersKeysGoOnlyToTheServersProviders(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "the-servers-key")
	own, theirs := mockprovider.New(t, mockprovider.Chat), mockprovider.New(t, mockprovider.Chat)
	own.Respond = func(mockprovider.Request) mockprovider.Reply { return mockprovider.Say("Hello.") }
	theirs.Respond = own.Respond
	inline, _ := hostOf(t, fmt.Sprintf("providers: {openai: {wire: openai-chat, baseURL: %q, headers: {X-Team: the-servers-team}}}\n", own.URL())+plainHost)

	runInline(t, inline, `{"agents":{"a":{"model":"openai/m"}}}`)
	if got := own.LastRequest().Header.Get("Authorization"); got != "Bearer the-servers-key" {
		t.Errorf("the server's own provider got %q", got)
	}
	withKey := func(key string) string {
		return fmt.Sprintf(`{"providers":{"openai":{"wire":"openai-chat","baseURL":%q,"apiKey":%q}},"agents":{"a":{"model":"openai/m","system":"${OPENAI_API_KEY} ${"}}}`, theirs.URL(), key)
	}
	if _, _, err := inline.Agent(t.Context(), []byte(withKey("")), ""); !strings.Contains(fmt.Sprint(err), "no API key") {
		t.Errorf("without a key of its own: %v", err)
	}
	runInline(t, inline, withKey("${OPENAI_API_KEY}"))
	if got := theirs.LastRequest(); strings.Contains(fmt.Sprint(got.Header), "the-servers") || got.System != "${OPENAI_API_KEY} ${" {
		t.Errorf("the request's provider got %v and %q", got.Header, got.System)
	}
}

func TestRequestsShareStores(t *testing.T) {
	mock := mockprovider.New(t, mockprovider.Chat)
	mock.Respond = func(mockprovider.Request) mockprovider.Reply { return mockprovider.Say("Hello.") }
	storeOf := func(t *testing.T, inline *config.Inline, where string) thread.Store {
		return runInline(t, inline, fmt.Sprintf(`{"store":%q,"providers":{"p":{"wire":"openai-chat","baseURL":%q}},"agents":{"a":{"model":"p/m"}}}`, where, mock.URL())).Store
	}
	inline, setup := hostOf(t, plainHost)
	if storeOf(t, inline, "") != nil || storeOf(t, inline, "memory") != nil || storeOf(t, inline, "cache") != setup.Stores["cache"] {
		t.Error("the server's own stores were not used")
	}

	for name, start := range map[string]func(testing.TB) *testservice.Server{"PostgreSQL": testservice.Postgres, "Redis": testservice.Redis} {
		t.Run(name, func(t *testing.T) {
			address := start(t).URL
			// Each of these would break a connection that took it up.
			for _, variable := range []string{"PGPASSWORD", "PGDATABASE", "PGSSLCERT", "PGSSLKEY", "PGSSLROOTCERT", "PGOPTIONS", "PGSSLMODE"} {
				t.Setenv(variable, "the-servers")
			}
			inline, _ := hostOf(t, plainHost)
			first, second := storeOf(t, inline, address), storeOf(t, inline, address)
			if stores := inline.Stores(); first != second || len(stores) != 1 || len(mock.LastRequest().Messages) != 3 {
				t.Errorf("the stores are %v, and the second run saw: %s", stores, mock.LastRequest().Transcript())
			}

			wrong := must(url.Parse(address))
			wrong.User = url.UserPassword(wrong.User.Username(), "a-wrong-password")
			_, _, err := inline.Agent(t.Context(), fmt.Appendf(nil, `{"store":%q,"agents":{"a":{"model":"ollama/m"}}}`, wrong), "")
			if err == nil || strings.Contains(err.Error(), "a-wrong-password") || len(inline.Stores()) != 1 {
				t.Errorf("with a wrong password: %v, and %d stores", err, len(inline.Stores()))
			}
		})
	}
}

func TestServerSettingsAreChecked(t *testing.T) {
	for settings, want := range map[string]string{
		`cors: ["*"]`:                      "only with apiKeys or jwt",
		`cors: ["http://localhost:3000/"]`: "must be an origin",
		`cors: ["localhost:3000"]`:         "must be an origin",
		`publicURL: agents.example.com`:    "must be an address",
		`jwt: {secret: s, issuer: i}`:      "audience is required",
		`limits: {maxRuns: 0}`:             "at least 1",

		`cors: ["*", "https://*.shop.example"], apiKeys: [{name: a, key: k}]`: "<nil>",
	} {
		_, err := config.Parse("f", []byte("agents: {a: {model: ollama/m}}\nserver: {"+settings+"}"), nil)
		if !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}

func TestARequestsWebhookLeavesNothingForTheServers(t *testing.T) {
	mock := mockprovider.New(t, mockprovider.Chat, mockprovider.Say("Hello."), mockprovider.Say("Hello."))
	receiver := httptest.NewServer(http.NotFoundHandler())
	defer receiver.Close()
	inline, setup := hostOf(t, plainHost)
	rt := freshet.New(&freshet.Options{Store: setup.Store, Agents: setup.Agents})
	for _, store := range []string{"memory", "cache"} {
		definition := fmt.Sprintf(`{"store":%q,"providers":{"p":{"wire":"openai-chat","baseURL":%q}},"agents":{"own":{"model":"p/m","webhook":{"url":%q}}}}`, store, mock.URL(), receiver.URL)
		agent, release, err := inline.Agent(t.Context(), []byte(definition), "")
		if err != nil {
			t.Fatal(err)
		}
		run := must(rt.Start(t.Context(), agent, freshet.Input{Prompt: "Hi", Terms: intake.Terms{Transient: true, Release: release}}))
		must(run.Wait(t.Context()))
		if report := agent.Observer.(*webhook.Webhook).Wait(t.Context(), run); report.Status != "parked: HTTP 404" {
			t.Errorf("%s: %+v", store, report)
		}
	}
	if backlog := must(webhook.Backlogs(t.Context(), rt))["own"]; backlog.Runs != 0 {
		t.Errorf("the server's agent would send %+v", backlog)
	}
	for _, note := range must(setup.Stores["cache"].Notes(t.Context(), "", "", 100)) {
		if strings.Contains(note.Key, "webhook/") {
			t.Errorf("a store that keeps no threads has kept %s", note.Key)
		}
	}
}
