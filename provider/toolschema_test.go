package provider_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/go-cmp/cmp"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
)

func withTool(schema string) *llm.Request {
	request := hello()
	request.Tools = []llm.ToolSpec{{Name: "ping"}, {Name: "find", Parameters: jsontext.Value(schema)}}
	return request
}

func TestToolSchemasAreAccepted(t *testing.T) {
	const (
		byID   = `{"type":"object","properties":{"by":{"const":"id"},"id":{"type":"integer"}},"required":["by","id"],"additionalProperties":false}`
		byName = `{"type":"object","description":"By name.","properties":{"by":{"const":"name"},"name":{"type":"string"}},"required":["by","name"]}`
	)
	for name, tc := range map[string]struct {
		schema, valid, invalid string
		told                   []string // what the model still reads
	}{
		"oneOf": {`{"oneOf":[` + byID + `,` + byName + `]}`, `{"by":"name","name":"x"}`, `{"id":1}`, []string{"exactly one of", "By name.", `\"required\":[\"by\",\"id\"]`}},
		"anyOf of references": {
			`{"anyOf":[{"$ref":"#/definitions/A"},{"$ref":"#/definitions/B"}],"definitions":{"A":` + byID + `,"B":` + byName + `}}`,
			`{"by":"id","id":1}`, `{"by":"other"}`, []string{"at least one of", "!definitions", "!$defs"},
		},
		"anyOf of required": {
			`{"type":"object","properties":{"a":{"type":"string"},"b":{}},"anyOf":[{"required":["a"]},{"required":["b"]}]}`,
			`{"b":1}`, `{"a":1}`, []string{`[{\"required\":[\"a\"]},{\"required\":[\"b\"]}]`},
		},
		"allOf":          {`{"allOf":[` + byName + `,{"properties":{"n":{"type":"integer"}},"required":["n"]}]}`, `{"by":"name","name":"x","n":1}`, `{"by":"name","name":"x"}`, []string{"By name."}},
		"reference":      {`{"$ref":"#/$defs/A","$defs":{"A":{"oneOf":[` + byID + `]}}}`, `{"by":"id","id":1}`, `{"by":"id"}`, nil},
		"self-reference": {`{"allOf":[{"$ref":"#"},` + byID + `]}`, `{"by":"id","id":1}`, `{}`, nil},
		"enum and not":   {`{"enum":[{"a":1}],"not":{"required":["b"]}}`, `{"a":1}`, `[]`, []string{`enum: [{\"a\":1}]`, `not: {\"required\":[\"b\"]}`}},
		"patterns": {
			`{"properties":{"a":{"type":"array","items":{"anyOf":[{"type":"string","pattern":"^\\p{L}+$"},{"$ref":"#/$defs/B"}]}},"c":{"pattern":"^[a-z]+$"}},` +
				`"$defs":{"B":{"type":"string","description":"Mail.","pattern":"^(?!\\.)x"}}}`,
			`{"a":["é"]}`, `{"c":"A"}`, []string{`(pattern: ^\\p{L}+$)`, `Mail.\n(pattern: ^(?!\\.)x)`},
		},
		"older drafts": {
			`{"properties":{"a":{"type":"array","items":[{"type":"number","minimum":0,"exclusiveMinimum":true}]},"b":{"type":"array"}}}`,
			`{"a":[1,"x"],"b":[1]}`, `{"a":[0]}`, nil,
		},
		"names": {
			`{"properties":{"filter[id]":{"type":"integer"},"copy":{"$ref":"#/properties/filter%5Bid%5D"}},"required":["filter[id]"]}`,
			`{"filter_id":1,"copy":2}`, `{"filter_id":1,"copy":"x"}`, []string{`the member \"filter[id]\"`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachTarget(t, mock.All, func(t *testing.T, target mock.Target) {
				server := mock.New(t, target, mock.Say("Hi"))
				mustStream(t, server.Model(), withTool(tc.schema))
				got := server.LastRequest().ToolSchemas["find"]
				if err := validate(t, got, tc.valid); err != nil {
					t.Errorf("%s refuses %s: %v", got, tc.valid, err)
				}
				if validate(t, got, tc.invalid) == nil {
					t.Errorf("%s allows %s", got, tc.invalid)
				}
				mustContain(t, string(got), tc.told...)
			})
		})
	}
}

func TestAcceptedToolSchemaIsSentAsWritten(t *testing.T) {
	const schema = `{"properties":{"z":{"$ref":"#/definitions/Z"},"a":{"oneOf":[{"const":1},{"const":2}],"default":{"pattern":"(?!"}}},` +
		`"type":"object","definitions":{"Z":{"type":"integer","maximum":9007199254740993}}}`
	eachTarget(t, mock.Wires, func(t *testing.T, target mock.Target) { mustContain(t, sent(t, target, withTool(schema)), schema) })
}

func TestRenamedMembersKeepTheirNamesOutsideTheWire(t *testing.T) {
	long := strings.Repeat("n", 65)
	schema := `{"type":"object","properties":{"filter[id]":{"type":"integer"},"filter_id":{"type":"string"},"城市":{"type":"string"},"` + long + `":{},` +
		`"rows":{"type":"array","items":{"$ref":"#/$defs/Row"}},"data":{"type":"object"}},` +
		`"$defs":{"Row":{"anyOf":[{"properties":{"$top":{"type":"integer"},"next":{"$ref":"#/$defs/Row"}}}]}}}`
	onWire := `{"filter_id_2":1,"filter_id":"top","member":"Köln","` + long[:56] + `":2,"rows":[{"top":3,"next":{"top":4}}],"data":{"top":5,"$top":6}}`
	original := `{"filter[id]":1,"filter_id":"top","城市":"Köln","` + long + `":2,"rows":[{"$top":3,"next":{"$top":4}}],"data":{"top":5,"$top":6}}`
	eachTarget(t, mock.All, func(t *testing.T, target mock.Target) {
		server := mock.New(t, target, mock.Call("find", onWire).AndCall("ping", `{"top":1}`), mock.Say("Done"))
		model, request := server.Model(), withTool(schema)
		turn := stored(t, model, mustStream(t, model, request)) // which compares the deltas with the calls
		calls := turn.Calls()
		if calls[0].Arguments != original || calls[1].Arguments != `{"top":1}` {
			t.Fatalf("got the calls %+v", calls)
		}
		request.Messages = append(request.Messages, turn, result(calls[0].ID, "found"), result(calls[1].ID, "pong"))
		mustStream(t, model, request)
		replayed := server.LastRequest().Messages[1].Calls[0].Arguments
		if diff := cmp.Diff(unmarshal[any](t, onWire), unmarshal[any](t, replayed)); diff != "" {
			t.Errorf("the replayed call (-want +got):\n%s", diff)
		}
	})
}

func TestRenamedMembersInUnusualArguments(t *testing.T) {
	const schema = `{"properties":{"a b":{"type":"string"},"inner":{"type":"object","properties":{"a b":{}}}}}`
	for written, want := range map[string]string{
		`{"a_b":"cut`:             `{"a_b":"cut`,
		`{"a b": "x"}`:            `{"a b": "x"}`,
		`{"a_b":"{\"a_b\":1}"}`:   `{"a b":"{\"a_b\":1}"}`,
		`"{\"a_b\":\"x\"}"`:       `"{\"a b\":\"x\"}"`,
		`{"inner":"{\"a_b\":1}"}`: `{"inner":"{\"a b\":1}"}`,
	} {
		response := mustStream(t, mock.New(t, mock.Chat, mock.Call("find", written)).Model(), withTool(schema))
		if got := response.Parts[0].Call.Arguments; got != want {
			t.Errorf("%s gave %s, want %s", written, got, want)
		}
	}
}

func TestSchemasThatDoubleAtEachStepStaySmall(t *testing.T) {
	nested, definitions := `{"description":"\""}`, `"d40":{"properties":{"a":{}}}`
	for i := range 40 {
		nested = `{"oneOf":[` + nested + `]}`
		definitions += fmt.Sprintf(`,"d%d":{"anyOf":[{"$ref":"#/$defs/d%d"},{"$ref":"#/$defs/d%[2]d"}]}`, i, i+1)
	}
	for _, schema := range []string{nested, `{"$ref":"#/$defs/d0","$defs":{` + definitions + `}}`} {
		if size := len(sent(t, mock.Anthropic, withTool(schema))); size > 100_000 {
			t.Errorf("a schema of %d bytes gave a request of %d", len(schema), size)
		}
	}
}

func TestRefusedToolIsNamed(t *testing.T) {
	for target, refusal := range map[mock.Target]string{
		mock.Anthropic:  "tools.1.custom.input_schema: JSON schema is invalid.",
		mock.Responses:  "Invalid 'tools[1].parameters': 'temperature' is not valid under any of the given schemas",
		mock.OpenAIChat: "Invalid 'tools[1].function.description': string too long.",
		mock.Gemini:     "* GenerateContentRequest.tools[0].function_declarations[1].parameters_json_schema: invalid",
	} {
		request := withTool(`{}`)
		request.OutputSchema = jsontext.Value(ticketSchema) // which is not to blame
		_, err := stream(t, mock.New(t, target, mock.Reply{Status: http.StatusBadRequest, Error: refusal}).Model(), request)
		mustContain(t, fmt.Sprint(err), `the tool "find"`, refusal)
		if got := failure(t, err); got.Refused || got.Retryable || got.Overflow {
			t.Errorf("%v: got %#v, want a final error", target, got)
		}
	}
}
