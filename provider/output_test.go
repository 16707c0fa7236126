package provider_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/santhosh-tekuri/jsonschema/v6"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
)

const ticketSchema = `{"$schema":"https://json-schema.org/draft/2020-12/schema","type":"object","properties":{` +
	`"urgency":{"type":"integer","minimum":1},"note":{"type":"string","description":"Why."},"kind":{"const":"ticket"}},"required":["urgency","kind"]}`

func withOutput(schema string) *llm.Request {
	request := hello()
	request.OutputSchema = jsontext.Value(schema)
	return request
}

// validate checks JSON against a schema that a provider was sent.
func validate(t *testing.T, schema jsontext.Value, value string) error {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	if err := compiler.AddResource("sent.json", unmarshal[any](t, string(schema))); err != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("sent.json")
	if err != nil {
		t.Fatalf("%v in %s", err, schema)
	}
	return compiled.Validate(unmarshal[any](t, value))
}

func TestSchemaSupport(t *testing.T) {
	unlisted := func(target mock.Target, model string) mock.Target {
		return mock.Target{Wire: target.Wire, Vendor: "gateway", Model: model}
	}
	for target, want := range map[mock.Target]llm.SchemaSupport{
		mock.Responses: llm.SchemasAlways,
		mock.Anthropic: llm.SchemasAlways,
		mock.Gemini:    llm.SchemasAlways,
		mock.LlamaCpp:  llm.SchemasWithoutTools,
		mock.Chat:      llm.SchemasWithoutTools,
		mock.DeepSeek:  llm.SchemasNever,

		withModel(mock.Gemini, "gemini-2.5-pro"):      llm.SchemasWithoutTools,
		withModel(mock.OpenAIChat, "gpt-3.5-turbo"):   llm.SchemasNever,
		unlisted(mock.Responses, "qwen3"):             llm.SchemasWithoutTools,
		unlisted(mock.Anthropic, "claude-sonnet-5-6"): llm.SchemasAlways,
		unlisted(mock.Anthropic, "kimi-k2"):           llm.SchemasNever,
		unlisted(mock.Gemini, "gemini-3.8-flash"):     llm.SchemasAlways,
	} {
		if got := target.NewModel(provider.Options{}).Info().Schemas; got != want {
			t.Errorf("%v: got %v, want %v", target, got, want)
		}
	}
}

func TestOutputSchemaOnEachWire(t *testing.T) {
	const (
		strict = `{"type":"object","properties":{"urgency":{"type":"integer","minimum":1},` +
			`"note":{"anyOf":[{"type":"string"},{"type":"null"}],"description":"Why."},"kind":{"enum":["ticket"],"type":"string"}},` +
			`"required":["urgency","kind","note"],"additionalProperties":false}`
		optional = `{"type":"object","properties":{"urgency":{"type":"integer","minimum":1},` +
			`"note":{"type":"string","description":"Why."},"kind":{"enum":["ticket"],"type":"string"}},` +
			`"required":["urgency","kind"],"additionalProperties":false}`
	)
	unbounded := strings.Replace(optional, `"minimum":1`, `"description":"(minimum: 1)"`, 1)
	for target, want := range map[mock.Target]string{
		mock.Responses:  `"text":{"format":{"type":"json_schema","name":"answer","schema":` + strict + `,"strict":true}}`,
		mock.OpenAIChat: `"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":` + strict + `,"strict":true}}`,
		mock.LlamaCpp:   `"response_format":{"type":"json_schema","json_schema":{"name":"answer","schema":` + optional + `,"strict":false}}`,
		mock.Anthropic:  `"output_config":{"format":{"type":"json_schema","schema":` + unbounded + `}}`,
		mock.Gemini:     `"responseMimeType":"application/json","responseJsonSchema":` + optional,
	} {
		t.Run(target.String(), func(t *testing.T) {
			mustContain(t, sent(t, target, withOutput(ticketSchema)), want, noNotices)
		})
	}
}

// manyOptional returns a schema with that many optional members, and a value that has them all.
func manyOptional(n int) (schema, value string) {
	var members, values []string
	for i := range n {
		members, values = append(members, fmt.Sprintf(`"m%d":{"type":"string"}`, i)), append(values, fmt.Sprintf(`"m%d":"x"`, i))
	}
	return `{"type":"object","properties":{` + strings.Join(members, ",") + `}}`, "{" + strings.Join(values, ",") + "}"
}

func TestOutputSchemasAreAcceptedAndNeverNarrowed(t *testing.T) {
	one := func(member string) string {
		return `{"type":"object","properties":{"a":` + member + `},"required":["a"]}`
	}
	wide, wideValue := manyOptional(40)
	tooWide, tooWideValue := manyOptional(41)
	for name, tc := range map[string]struct {
		schema, valid, invalid string
		loose                  bool   // OpenAI's strict mode cannot express it
		obstacle               string // to Claude
	}{
		"free-form object": {one(`{"type":"object"}`), `{"a":{"k":[1]}}`, `{"a":1}`, true, "members of any name"},
		"empty properties": {one(`{"type":"object","properties":{}}`), `{"a":{"k":1}}`, `{"a":1}`, true, "members of any name"},
		"map":              {one(`{"type":"object","additionalProperties":{"type":"number"}}`), `{"a":{"k":1}}`, `{"a":{"k":"x"}}`, true, "members of any name"},
		"pattern members":  {one(`{"type":"object","patternProperties":{"^x":{}},"additionalProperties":false}`), `{"a":{"x1":1}}`, `{"a":1}`, true, "members of any name"},
		"any value":        {one(`{"description":"Anything."}`), `{"a":"x"}`, `{}`, true, "any type"},
		"true":             {one(`true`), `{"a":[1]}`, `{}`, true, "any type"},
		"any list":         {one(`{"type":"array"}`), `{"a":[1,"x"]}`, `{"a":1}`, true, "list"},
		"tuple":            {one(`{"type":"array","items":[{"type":"string"},{"type":"number"}]}`), `{"a":["x",1]}`, `{"a":[1,1]}`, true, "list"},
		"recursion":        {one(`{"type":"array","items":{"$ref":"#"}}`), `{"a":[{"a":[]}]}`, `{"a":[1]}`, false, "recursion"},
		"recursion in allOf": {
			`{"$ref":"#/definitions/N","definitions":{"N":` + one(`{"type":"array","items":{"allOf":[{"$ref":"#/definitions/N"}],"description":"Child."}}`) + `}}`,
			`{"a":[{"a":[{"a":[]}]}]}`, `{"a":[{"a":[1]}]}`, false, "recursion",
		},
		"40 optional": {wide, wideValue, `{"m39":1}`, false, ""},
		"41 optional": {tooWide, tooWideValue, `{"m40":1}`, false, "too many members"},
		"bounds":      {one(`{"type":"array","minItems":2,"uniqueItems":true,"items":{"type":"string","maxLength":5000,"format":"uri"}}`), `{"a":["x:1","x:2"]}`, `{"a":[1,2]}`, false, ""},
		"patterns":    {one(`{"type":"string","pattern":"^(?!x)\\p{L}+$"}`), `{"a":"é"}`, `{"a":1}`, false, ""},
		"oneOf":       {one(`{"oneOf":[{"type":"string"},` + one(`{"enum":[1,null]}`) + `]}`), `{"a":{"a":null}}`, `{"a":{"a":2}}`, false, ""},
		"allOf": {
			one(`{"allOf":[` + one(`{"type":"string"}`) + `,{"properties":{"b":{"type":"number"}},"required":["b"]}]}`),
			`{"a":{"a":"x","b":1}}`, `{"a":{"a":"x"}}`, false, "",
		},
		"root union": {
			`{"oneOf":[` + one(`{"type":"string"}`) + `,{"type":"object","properties":{"b":{"type":"number"}},"required":["b"]}]}`,
			`{"b":1}`, `{"b":"x"}`, true, "",
		},
		"reference to a member": {
			`{"type":"object","properties":{"a":{"type":"string"},"b":{"$ref":"#/properties/a","description":"Also."}},"required":["b"]}`,
			`{"a":"x","b":"y"}`, `{"a":"x","b":null}`, false, "",
		},
		"members named as keywords": {
			`{"type":"object","properties":{"pattern":{"type":"string"},"$ref":{"type":"string"},"const":{"type":"string"}},"required":["pattern","$ref","const"]}`,
			`{"pattern":"x","$ref":"y","const":"z"}`, `{}`, false, "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachTarget(t, []mock.Target{mock.Responses, mock.Anthropic, mock.Gemini, mock.LlamaCpp}, func(t *testing.T, target mock.Target) {
				server := mock.New(t, target, mock.Say("{}"))
				response := mustStream(t, server.Model(), withOutput(tc.schema))
				got := server.LastRequest()
				if target == mock.Anthropic && tc.obstacle != "" {
					mustContain(t, strings.Join(response.Notices, ""), "not enforced", tc.obstacle)
					mustContain(t, string(got.Body), "!json_schema")
					return
				}
				if err := validate(t, got.OutputSchema, tc.valid); err != nil {
					t.Errorf("%s refuses %s: %v", got.OutputSchema, tc.valid, err)
				}
				if validate(t, got.OutputSchema, tc.invalid) == nil {
					t.Errorf("%s allows %s", got.OutputSchema, tc.invalid)
				}
				if target == mock.Responses && got.Strict == tc.loose {
					t.Errorf("strict is %v for %s", got.Strict, got.OutputSchema)
				}
			})
		})
	}
}

func TestOutputSchemaThatCannotBeEnforced(t *testing.T) {
	request := withOutput(ticketSchema)
	mustContain(t, sent(t, mock.DeepSeek, request), "!response_format", "cannot be held to one")
	request.Tools = weather
	mustContain(t, sent(t, mock.Groq, request), "!response_format", "while it has tools")
	mustContain(t, sent(t, withModel(mock.Gemini, "gemini-2.5-pro"), request), "!responseJsonSchema", "while it has tools")
	mustContain(t, sent(t, mock.Gemini, request), "responseJsonSchema", noNotices)
	request.ToolChoice = llm.ToolChoiceRequired
	mustContain(t, sent(t, mock.Gemini, request), "!responseJsonSchema")
}

func TestRefusedOutputSchemaIsGivenUp(t *testing.T) {
	for target, refusal := range map[mock.Target]mock.Reply{
		mock.Chat:      {Status: http.StatusBadRequest, Error: "This response_format type is unavailable now"},
		mock.LlamaCpp:  {Status: http.StatusInternalServerError, Error: "JSON schema conversion failed: Unrecognized schema"},
		mock.Responses: {Status: http.StatusBadRequest, Error: "Invalid schema for response_format 'answer': In context=('properties', 'temperature')"},
		mock.Anthropic: {Status: http.StatusBadRequest, Error: "The compiled grammar is too large"},
		mock.Gemini:    {Status: http.StatusBadRequest, Error: "The specified schema produces a constraint that has too many states for serving."},
	} {
		server := mock.New(t, target, refusal, mock.Say("{}"))
		response := mustStream(t, server.Model(), withOutput(ticketSchema))
		if requests := server.Requests(); requests[0].OutputSchema == nil || requests[1].OutputSchema != nil {
			t.Errorf("%v was sent %s and then %s", target, requests[0].Body, requests[1].Body)
		}
		mustContain(t, strings.Join(response.Notices, ""), "without the output schema", refusal.Error)
	}
}
