package config_test

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/config"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
	"github.com/freshet-run/freshet/tool"
)

// TestMain keeps the keys and addresses of whoever runs the tests out of them.
func TestMain(m *testing.M) {
	for _, vendor := range catalog.Vendors() {
		for _, name := range append([]string{vendor.BaseURLVar}, vendor.KeyVars...) {
			os.Unsetenv(name)
		}
	}
	os.Exit(m.Run())
}

// env returns options with the given NAME=value pairs and no store on disk.
func env(pairs ...string) *config.Options {
	return &config.Options{Store: "none", Getenv: func(name string) string {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func parse(t *testing.T, text string, opts *config.Options) *config.Config {
	t.Helper()
	c, err := config.Parse("freshet.yaml", []byte(text), opts)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func open(t *testing.T, c *config.Config, agents ...string) *config.Setup {
	t.Helper()
	setup, err := c.Open(t.Context(), agents...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := setup.Close(); err != nil {
			t.Error(err)
		}
	})
	return setup
}

// wantMistake checks for an *Error that has the wanted text and shows no secret.
func wantMistake(t *testing.T, err error, want string) {
	t.Helper()
	if _, ok := errors.AsType[*config.Error](err); !ok || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("\n got %v\nwant %s", err, want)
	}
}

func utf16(text string) string {
	return must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text))
}

func TestEverySettingInEveryEncoding(t *testing.T) {
	shop := string(must(os.ReadFile("testdata/shop.yaml")))
	crlf := strings.ReplaceAll(shop, "\n", "\r\n")
	for name, text := range map[string]string{
		"plain": shop, "BOM and CRLF": "\ufeff" + crlf, "UTF-16": utf16(crlf), "markers": "---\n" + shop + "---\n",
		"other case": strings.NewReplacer("POST", "post", "summary", "Summary", "1h30m", "1h 30m", "false", "No").Replace(shop),
	} {
		t.Run(name, func(t *testing.T) { checkShop(t, parse(t, text, env("LOCAL_KEY=k", "SHOP_KEY=k"))) })
	}
}

func checkShop(t *testing.T, c *config.Config) {
	setup := open(t, c)
	support, billing := *setup.Agents[0], setup.Agents[1]
	var tools []string
	for _, tl := range support.Tools {
		tools = append(tools, fmt.Sprint(tl.Name, " ", tl.Run != nil, tl.Idempotent, tl.Timeout, tl.MaxResultBytes))
	}
	got := []any{
		c.AgentNames(), c.Server, len(c.Warnings), support.Model.Info(), support.Fallback[0].Info().Origin, tools, string(support.Tools[0].Parameters),
		support.Store == setup.Stores["cache"], billing.Store == nil, billing.MaxSteps, billing.MaxRetries,
	}
	support.Model, support.Fallback, support.Tools, support.Store = nil, nil, nil, nil
	want := []any{
		[]string{"support", "billing"},
		config.Server{Retention: 720 * time.Hour, HeartbeatTimeout: 10 * time.Second, DisconnectGrace: 15 * time.Second, DrainTimeout: 5 * time.Second},
		0,
		llm.Info{Origin: llm.Origin{Provider: "local", Model: "qwen3"}, ContextWindow: 8192, Local: true, Schemas: llm.SchemasWithoutTools, Price: &llm.Price{Input: 0.5, Output: 2}},
		llm.Origin{Provider: "ollama", Model: "org/small"},
		[]string{"order true true 0s 0", "refund true true 5s 1000", "calculator true true 0s 0", "confirm false false 0s 0"},
		`{"type":"object","properties":{"zip":{"type":"string"},"id":{"type":"integer","maximum":9007199254740993}},"required":["id"]}`,
		true, true, 4, 0,
		freshet.Agent{
			Name: "support", Description: "Helps customers", System: "Café prices are in euros, never ${DOLLARS} or $5.\n",
			ManualTools: true, MaxParallelTools: 2, MaxSteps: 7, MaxRetries: -1, Timeout: 90 * time.Minute,
			Temperature: new(0.0), MaxOutputTokens: 500, Reasoning: llm.EffortLow,
			Memory:  freshet.Memory{Type: freshet.MemorySummary, MaxContextTokens: 4000, Window: 3},
			History: freshet.HistoryClient, WhenBusy: freshet.BusyReject, OnDisconnect: freshet.DisconnectContinue,
		},
	}
	if diff := cmp.Diff(want, append(got, support)); diff != "" {
		t.Error(diff)
	}
}

func TestJSON(t *testing.T) {
	const text = "{\n\t\"$schema\": \"x\",\n\t\"tools\": [{\"type\": \"function\", \"name\": \"ask\", \"parameters\": {\"default\": [null, true, \"1\", 1e2]}}],\n" +
		"\t\"agents\": {\"a\": {\"model\": \"ollama\\/m\", \"system\": \"\\ud83d\\ude00\", \"tools\": [\"ask\"], \"timeout\": null}}\n}"
	agent := open(t, parse(t, text, env())).Agents[0]
	if agent.System != "😀" || string(agent.Tools[0].Parameters) != `{"default":[null,true,"1",1e2]}` {
		t.Errorf("got %q and %s", agent.System, agent.Tools[0].Parameters)
	}
}

func TestVariablesAreOnlyValues(t *testing.T) {
	const tricky = "x\"\nmaxSteps: 1 # ${STEPS} {a: b}"
	c := parse(t, `
agents:
  a:
    model: ${MODEL}
    system: ${PROMPT}
    maxSteps: ${STEPS}
    timeout: ${UNSET:-2}m
    tools:
      - name: t
        parameters:
          maxProperties: ${STEPS}
          title: "${STEPS}"
`, env("MODEL= ollama/m\r\n", "PROMPT="+tricky, "STEPS=12"))
	a := open(t, c).Agents[0]
	if a.System != tricky || a.MaxSteps != 12 || a.Timeout != 2*time.Minute || a.Model.Info().Model != "m" ||
		string(a.Tools[0].Parameters) != `{"maxProperties":12,"title":"12"}` {
		t.Errorf("got %+v", a)
	}
}

func TestAnUnsetVariableFailsOnlyWhatNeedsIt(t *testing.T) {
	c := parse(t, `stores: {s: "${S}"}
providers: {p: {wire: gemini, baseURL: "${P}"}, openai: {apiKey: "${K}"}}
tools: {t: {http: {url: "${T}/x"}}}
server: {retention: "${R}"}
agents:
  fine: {model: ollama/m}
  store: {model: ollama/m, store: s}
  provider: {model: ollama/m, fallback: [p/m]}
  key: {model: openai/m}
  tool: {model: ollama/m, tools: [t]}
  own: {model: "${M}", maxSteps: "${M}"}
  keyless: {model: anthropic/m}
`, env("OPENAI_API_KEY=another"))
	if len(c.Warnings) != 6 || !strings.HasPrefix(c.Warnings[0], "freshet.yaml:1: stores.s: the environment variable S is not set") {
		t.Errorf("warnings: %q", c.Warnings)
	}
	if setup := open(t, c, "fine"); len(setup.Agents) != 1 || len(setup.Stores) != 0 {
		t.Errorf("opened %+v", setup)
	}
	for agent, want := range map[string]string{
		"store":    ":1: stores.s: the environment variable S",
		"provider": ":2: providers.p.baseURL: the environment variable P",
		"key":      ":2: providers.openai.apiKey: the environment variable K",
		"tool":     ":3: tools.t.http.url: the environment variable T",
		"own":      ":11: agents.own.model: the environment variable M",
		"keyless":  "ANTHROPIC_API_KEY",
		"fin":      `unknown agent "fin"; did you mean "fine"?`,
	} {
		_, err := c.Open(t.Context(), agent)
		wantMistake(t, err, want)
	}
	_, err := c.DefaultAgent()
	wantMistake(t, err, "--agent: fine, store,")
}

func TestHTTPToolKeepsItsVariablesSecret(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "http://", r.Host, r.URL, " ", r.Header.Get("X-Shop"))
	}))
	defer server.Close()
	c := parse(t, `agents: {a: {model: ollama/m, tools: [{name: t, http: {url: "${SHOP_URL}/bot${TOKEN}/{id}", headers: {X-Shop: "${KEY}"}}}]}}`,
		env("SHOP_URL="+server.URL, "TOKEN=hunter2", "KEY=hunter3\n"))
	got := must(open(t, c).Agents[0].Tools[0].Run(t.Context(), tool.Call{Arguments: []byte(`{"id":7}`)}))
	if want := server.URL + "/bot[redacted]/7 [redacted]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestSQLitePaths(t *testing.T) {
	const agents = "\nagents: {a: {model: anthropic/m}}" // with no key
	t.Chdir(t.TempDir())
	for _, c := range []struct{ setting, flag, beside, here string }{
		{beside: "freshet.db"},
		{setting: "store: sqlite:own.db", beside: "own.db"},
		{setting: "store: ${UNSET}", flag: "sqlite:flag.db", here: "flag.db"},
	} {
		path := write(t, "freshet.yaml", c.setting+agents)
		must(must(config.Load(path, &config.Options{Store: c.flag})).OpenStore(t.Context(), "")).Close()
		if c.here == "" {
			c.here = filepath.Join(filepath.Dir(path), c.beside)
		}
		if _, err := os.Stat(c.here); err != nil {
			t.Error(err)
		}
	}
}

func TestAStoreThatWillNotOpenIsNoMistake(t *testing.T) {
	opts := &config.Options{Model: "ollama/m", Store: "sqlite:" + filepath.Join(write(t, "file", ""), "below.db")}
	_, err := must(config.Default(opts)).Open(t.Context())
	if _, mistake := errors.AsType[*config.Error](err); err == nil || mistake {
		t.Errorf("got %v", err)
	}
}

func TestMissingFile(t *testing.T) {
	if _, err := config.Load(filepath.Join(t.TempDir(), "none.yaml"), nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v", err)
	}
}

func TestModelFlagReplacesTheFilesModels(t *testing.T) {
	opts := env()
	opts.Model = "llamacpp/m"
	c := parse(t, `agents: {a: {model: "${UNSET}"}, b: {model: gone/x}, c: }`, opts)
	for _, agent := range open(t, c).Agents {
		if got := agent.Model.Info().String(); got != opts.Model || c.Warnings != nil {
			t.Errorf("%s is on %s, with warnings %q", agent.Name, got, c.Warnings)
		}
	}
	opts.Model = "gpt"
	_, err := config.Default(opts)
	wantMistake(t, err, `--model: is "gpt", but must be provider/model`)
}

func TestDefaultAndStarterChooseByKey(t *testing.T) {
	opts := env("MISTRAL_API_KEY=k", "GOOGLE_API_KEY=k")
	for _, c := range []*config.Config{must(config.Default(opts)), parse(t, string(config.Starter(opts)), opts)} {
		if agent := open(t, c, must(c.DefaultAgent())).Agents[0]; agent.Name != "assistant" || agent.Model.Info().Provider != "google" {
			t.Errorf("got %s on %s", agent.Name, agent.Model.Info())
		}
	}
	_, err := config.Default(env())
	wantMistake(t, err, "OPENAI_API_KEY, ANTHROPIC_API_KEY")
	wantMistake(t, err, "--model ollama/NAME")

	before, example, _ := strings.Cut(string(config.Starter(env())), "# tools:")
	if c := parse(t, before+"tools:"+strings.ReplaceAll(example, "# ", ""), env()); len(c.Warnings) != 1 {
		t.Errorf("with its example in use, the starter warns of %q", c.Warnings)
	}
}

func TestLoadEnv(t *testing.T) {
	names := []string{"FRESHET_A", "FRESHET_B", "FRESHET_REAL"}
	const text = "FRESHET_A=one\r\n# note\r\nexport FRESHET_B = \"two words\" \r\nFRESHET_REAL=file"
	for _, text := range []string{text, "\ufeff" + text, utf16(text)} {
		for _, name := range names {
			t.Setenv(name, "real")
		}
		os.Unsetenv(names[0])
		os.Unsetenv(names[1])
		err := config.LoadEnv(write(t, ".env", text))
		if got := []string{os.Getenv(names[0]), os.Getenv(names[1]), os.Getenv(names[2])}; err != nil || !slices.Equal(got, []string{"one", "two words", "real"}) {
			t.Errorf("got %q, %v", got, err)
		}
	}
	for _, bad := range []string{"B=\"hunter2\nC=hunter2", "sk-hunter2\n", "hunter2"} {
		wantMistake(t, config.LoadEnv(write(t, ".env", "A='x\ny'\n"+bad)), ".env:3: expected NAME=value")
	}
	if err := errors.Join(config.LoadEnv(t.TempDir()), config.LoadEnv(filepath.Join(t.TempDir(), ".env"))); err != nil {
		t.Error(err)
	}
}

func TestLoadEnvKeepsValuesWhole(t *testing.T) {
	t.Setenv("FRESHET_REAL", `it's "$REAL"!x`)
	for line, want := range map[string]string{
		`pa$SWORD1x`:           "pa$SWORD1x",
		`"$2B$10$ABC"`:         "$2B$10$ABC",
		`pa\$SWORD`:            "pa$SWORD",
		`'${FRESHET_B} \$X'`:   `${FRESHET_B} \$X`,
		`${FRESHET_B}/x`:       "b/x",
		`${FRESHET_REAL}/x`:    `it's "$REAL"!x/x`,
		` # put your key here`: "",
		`a#b # note`:           "a#b",
	} {
		for _, name := range []string{"FRESHET_A", "FRESHET_B"} {
			t.Setenv(name, "")
			os.Unsetenv(name)
		}
		err := config.LoadEnv(write(t, ".env", "FRESHET_B=b\r\nFRESHET_A="+line+"\r\n"))
		if got := os.Getenv("FRESHET_A"); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %q", line, got, err, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	for b.Loop() {
		must(config.Load("testdata/shop.yaml", nil))
	}
}
