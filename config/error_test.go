package config_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/config"
)

func TestMistakes(t *testing.T) {
	const agent = "agents:\n  a:\n    model: ollama/m\n    " // a setting after it is on line 4
	const rest = "\n" + agent
	bomb := "x-0: &0 [a, a, a, a, a, a, a, a]"
	for i := range 12 {
		bomb += fmt.Sprintf("\nx-%d: &%[1]d [*%d%s]", i+1, i, strings.Repeat(fmt.Sprint(", *", i), 7))
	}
	for _, c := range [][2]string{
		{agent + "max_steps: 3", `f:4: agents.a: unknown key "max_steps"; did you mean "maxSteps"?`},
		{agent + "systemPrompt: hi", `did you mean "system"?`},
		{agent + "memory: {windw: 1}", `f:4: agents.a.memory: unknown key "windw"; did you mean "window"?`},
		{"colour: red" + rest, `f:1: unknown key "colour"; the nearest is`},
		{"{\n\t\"agents\": {\"a\": {\n\t\t\"modl\": 1}}}", `f:3: agents.a: unknown key "modl"; did you mean "model"?`},
		{agent + "tools:\n      - calculatr", `f:5: agents.a.tools[0]: unknown tool "calculatr"; did you mean "calculator"?`},
		{agent + "tools: [calculator, calculator]", "f:4: agents.a.tools: cannot be used: two tools are named calculator"},
		{agent + "tools: calculator", "f:4: agents.a.tools: must be a list"},
		{agent + "tools: [{description: x}]", "agents.a.tools[0]: name is required"},
		{agent + "fallback: [antropic/x]", `f:4: agents.a.fallback[0]: unknown provider "antropic"; did you mean "anthropic"?`},
		{"stores: {cache: memory}" + rest + "store: cash", `f:5: agents.a.store: takes a name from stores: unknown store "cash"; did you mean "cache"?`},
		{agent + "store: postgres://u:hunter2@h", `unknown store "postgres:…"`},
		{agent + "maxSteps: 0", "f:4: agents.a.maxSteps: must be at least 1"},
		{agent + "maxSteps: 1.5", "must be a whole number"},
		{agent + "maxSteps: 1e30", "must be at most"},
		{agent + "maxSteps: ${SECRET}", "must be a number"},
		{agent + "temperature: 2.1", "f:4: agents.a.temperature: must be from 0 to 2"},
		{agent + "temperature: 0,7", "must be a number, such as"},
		{agent + "temperature: NaN", "must be a number"},
		{agent + "timeout: 30", "f:4: agents.a.timeout: needs a unit, as in 30s"},
		{agent + "timeout: 0s", "must be more than zero"},
		{agent + "timeout: 999999999d", "must be a duration"},
		{agent + "autoExecuteTools: maybe", "must be true or false"},
		{agent + "reasoning: ${SECRET}", `is "${SECRET}", but must be one of: none,`},
		{agent + "memory: buffer", "must be a mapping, with keys among: type,"},
		{agent + "model: ollama/n", `f:4: agents.a: duplicate key "model", first on line 3`},
		{`{"agents": {"a": {},` + "\n" + `"a": {}}}`, `f:2: agents: duplicate key "a"`},
		{agent + "system: ${a.b}", "write $${"},
		{agent + "system: {user.id}", "put quotes"},
		{agent + "system: !secret hunter2", "tag is not supported"},
		{agent + "system: *hunter2", "f:4: invalid YAML"},
		{agent + "system: Rule: be kind", "put quotes around a value"},
		{agent + "memory: {window: ${N}}", "put quotes around a value that holds ${NAME}"},
		{agent + "system: caf\xe9", "f:4: this is not UTF-8"},
		{agent + "\n---\nstore: none", "second YAML document"},
		{"agents:\n\ta: {}", "indent with plain spaces"},
		{"```yaml" + rest, "remove the lines of ```"},
		{"{\n  // note\n  \"agents\": {}\n}", "a comment starts with #"},
		{"store:\u00a0none" + rest, "no-break spaces"},
		{"agents: {a: {}}", "f:1: agents.a: a model is required"},
		{"agents: {a: {model: gpt}}", "must be provider/model"},
		{"agents: {a: {model: openai/gpt-3.5-turbo-0301}}", "retired"},
		{"agents: {}", "at least one agent"},
		{"store: none", "agents is required"},
		{"# nothing", "the file is empty"},
		{"store: mysql://u:hunter2@h" + rest, "f:1: store: unknown kind of store"},
		{"providers: {p: {wire: openai}}" + rest, `f:1: providers.p.wire: is "openai", but must be one of: openai-chat,`},
		{"providers: {p: {baseURL: 'http://h.example'}}" + rest, "wire is required"},
		{"providers: {p: {wire: gemini}}" + rest, "baseURL is required"},
		{"providers:\n  openai:\n    baseURL: u:hunter2@h" + rest, "f:3: providers.openai: "},
		{"providers: {google: {}, gemini: {}}" + rest, "another name for google"},
		{"providers: {openai: {apiKey:hunter2}}" + rest, `unknown key "apiKey:…"; did you mean "apiKey"?`},
		{"providers: {openai: {sk-hunter2}}" + rest, "unknown key"},
		{"providers: {openai: {apiKey: [hunter2]}}" + rest, "must be a single value"},
		{"tools:\n  t:\n    http:\n      url: h/hunter2" + rest, "f:4: tools.t.http.url: must start with http"},
		{"tools: {t: {http: {}}}" + rest, "tools.t.http: url is required"},
		{"tools: {t: {name: u}}" + rest, "differs from the tool's key"},
		{"tools: {two words: {}}" + rest, "must be 1 to 64 letters"},
		{"tools:\n  t:\n    parameters: {properties: {a: {type: int}}}" + rest, "f:3: tools.t.parameters: properties.a.type: must be one of"},
		{"tools: {t: {parameters: {enum: [0123]}}}" + rest, "put quotes around it"},
		{agent + "agents: [b]", `f:4: agents.a.agents[0]: unknown agent "b"`},
		{agent + "agents: [b]\n  b: {model: ollama/m, agents: [a]}", "f:4: agents.a.agents: form a cycle: a calls b calls a"},
		{agent + "agents: [b]\n  b: {model: ollama/m, agents: [c]}\n  c: {model: ollama/m, agents: [b]}", ".agents: form a cycle: b calls c calls b"},
		{agent + "agents: [b]\n  b: {model: ollama/m, maxSteps: 1, tools: [{name: t}]}", "f:4: agents.a.agents: hold \"b\", which leaves tools"},
		{agent + "signature: 'question -> answer:strng'", "f:4: agents.a.signature: column 20: "},
		{agent + "signature: |\n      question ->\n      answer:strng", "f:6: agents.a.signature: line 2, column 8: "},
		{agent + "examples: [{q: 1}]", "f:4: agents.a.examples: need a signature"},
		{agent + "budget: {usd: 1}", "f:4: agents.a.budget.usd: needs the price of ollama/m"},
		{agent + "budget: {usd: 0}", "must be at least 0.000001"},
		{agent + "webhook: {level: minimal}", "f:4: agents.a.webhook: url is required"},
		{agent + "webhook:\n      url: hooks.example/hunter2", "f:5: agents.a.webhook.url: must be an http"},
		{agent + "webhook: {url: '${UNSET}', secret: hunter2!}", "agents.a.webhook.secret: must be"},
		{agent + "webhook: {url: 'http://h.example', auth: {bearer: }}", "agents.a.webhook.auth.bearer: is empty"},
		{agent + "webhook: {url: 'http://h.example', auth: {basic: {username: u}}}", "agents.a.webhook.auth.basic: password is required"},
		{agent + "webhook: {url: 'http://h.example', events: [txt]}", `agents.a.webhook.events[0]: is "txt", but must be one of: run,`},
		{"tools:\n  t:\n    function: |\n      let a\n      return a +* 2" + rest, "f:5: tools.t.function: SyntaxError"},
		{"tools:\n  t:\n    function: \"let a\\nreturn a +* 2\"" + rest, "f:3: tools.t.function: in its line 2: SyntaxError"},
		{"tools: {t: {function: }}" + rest, "function: is empty"},
		{"tools: {t: {http: }}" + rest, "http: is empty"},
		{"tools: {t: {function: return 1, functionFile: t.js}}" + rest, "only one of http, function and functionFile"},
		{"tools: {t: {approval: true}}" + rest, "tools.t.approval: needs http, function or functionFile"},
		{"mcpServers: {s: {args: [a]}}" + rest, "f:1: mcpServers.s: command or url must be set"},
		{"mcpServers: {s: {url: 'u:hunter2@h'}}" + rest, "mcpServers.s.url: must be a valid URL"},
		{"mcpServers: {s: {command: c}}\ntools: {s: {}}" + rest, "a tool has this name too"},
		{"builtins: {webSearch: {searxng: localhost}}" + rest, "builtins.webSearch.searxng: must be an address"},
		{"builtins: {ocr: {model: gpt}}" + rest, "builtins.ocr.model: is \"gpt\", but must be provider/model"},
		{"builtins: {imageGenerate: {model: anthropic/m}}" + rest, "OpenAI's images API"},
		{"builtins: {videoGenerate: {model: openai/sora}}" + rest, "must be one of Qiniu's"},
		{"crew: []", "f:1: crew: needs at least one agent"},
		{"crew: [{description: d}]", "crew[0]: name is required"},
		{"crew: [{name: ' ', provider: ollama, ai: {model: m}}]", "crew[0].name: is required"},
		{"crew: [{name: a}]", "provider and ai.model are required"},
		{"crew: [{name: a, provider: ollama, ai: {model: m}, agents: [a]}]", "crew[0].agents: form a cycle: a calls a"},
		{"crew: [{name: a, provider: openai, ai: {model: m}, apiURL: 'u:hunter2@h'}]", "crew[0].apiURL: the base URL is not"},
		{"crew: [{name: a, provider: ollama, ai: {model: m}, mcpServers: {s: {}}}]", "needs command, sseUrl or mcpEndpoint"},
		{bomb, "aliases written out"},
		{"x-a: &a [*a]", "holds itself"},
		{"x-a: &a {<<: *a}", "holds itself"},
		{strings.Repeat("[", 5000) + strings.Repeat("]", 5000), "nested more than"},
		{strings.Repeat("#", 9<<20), "larger than 8 MiB"},
	} {
		_, err := config.Parse("f", []byte(c[0]), &config.Options{Getenv: env("SECRET=hunter2").Getenv})
		wantMistake(t, err, c[1])
	}
}

func FuzzParse(f *testing.F) {
	f.Add(must(os.ReadFile("testdata/shop.yaml")))
	f.Add(config.Starter(env()))
	f.Add([]byte(`{"tools": [{"name": "t", "http": {"url": "http://h.example/{a}?b={c}"}}], "agents": {"a": {"model": "${M}", "tools": ["t", {}]}}}`))
	f.Add([]byte(`crew: [{name: a, provider: azure-openai, ai: {model: m}, signature: "aa -> bb", agents: [null], functions: [f], examples: [{}], mcpServers: {s: {sseUrl: u}}}]`))
	f.Fuzz(func(t *testing.T, data []byte) {
		c, err := config.Parse("f", data, env("LOCAL_KEY=hunter2", "SHOP_KEY=hunter2"))
		if err == nil && len(c.AgentNames()) > 0 {
			return
		}
		if _, ok := errors.AsType[*config.Error](err); !ok || strings.Contains(err.Error(), "hunter2") && !strings.Contains(string(data), "hunter2") {
			t.Errorf("got %v", err)
		}
	})
}
