package tool_test

import (
	"strings"
	"testing"

	"github.com/freshet-run/freshet/tool"
)

func TestConvertArguments(t *testing.T) {
	integer, number, text := property(`{"type":"integer"}`), property(`{"type":"number"}`), property(`{"type":"string"}`)
	labels := property(`{"type":"array","items":{"type":"string"}}`)
	three := `{"properties":{"a":{"type":"integer"},"b":{"type":"integer"},"c":{"type":["integer","null"]}}}`
	tree := `{"$defs":{"n":{"type":"object","properties":{"id":{"type":"integer"},"kids":{"type":"array","items":{"$ref":"#/$defs/n"}}}}},
		"properties":{"a":{"anyOf":[{"$ref":"#/$defs/n"},{"type":"null"}]}}}`
	variants := property(`{"oneOf":[
		{"required":["kind"],"properties":{"kind":{"const":"count"},"v":{"type":"integer"}}},
		{"required":["kind"],"properties":{"kind":{"const":"name"},"v":{"type":"string"}}}]}`)
	const unchanged = ""
	for _, c := range []struct{ schema, args, want string }{
		{integer, `{"a":"3"}`, `{"a":3}`},
		{integer, `{ "z": "\u00fc 1.50", "a" : "-3" , "y": 1.50 }`, `{ "z": "\u00fc 1.50", "a" : -3 , "y": 1.50 }`},
		{integer, `{"a":"12345678901234567890123"}`, `{"a":12345678901234567890123}`},
		{integer, `{"a":3}`, unchanged},
		{integer, `{"a":"007"}`, unchanged},
		{integer, `{"a":"1e999"}`, unchanged},
		{integer, `{"a":"3.5"}`, unchanged},
		{integer, `{"a":"3 apples"}`, unchanged},
		{integer, `{"a":""}`, unchanged},
		{integer, `{"a":true}`, unchanged},
		{integer, `{"a":1,"a":null}`, unchanged},
		{integer, `{"a":[1],"a":"2"}`, unchanged},
		{number, `{"a":"3.50"}`, `{"a":3.50}`},
		{number, `{"a":"1e999"}`, unchanged},
		{number, `{"a":"NaN"}`, unchanged},
		{text, `{"a":1.10}`, `{"a":"1.10"}`},
		{text, `{"a":"3"}`, unchanged},
		{text, `{"a":{"b":1}}`, unchanged},
		{property(`{"type":"boolean"}`), `{"a":"false"}`, `{"a":false}`},
		{property(`{"type":"boolean"}`), `{"a":"yes"}`, unchanged},
		{property(`{"type":"boolean"}`), `{"a":1}`, unchanged},
		{property(`{"enum":[1,2]}`), `{"a":"2"}`, `{"a":2}`},
		{property(`{"allOf":[{"type":"integer"},{"maximum":5}]}`), `{"a":"5"}`, `{"a":5}`},
		{property(`{"type":"integer","maximum":5}`), `{"a":"6"}`, unchanged},
		{property(`{"type":["integer","boolean"]}`), `{"a":"3"}`, unchanged},
		{property(`{"type":["integer","string"],"minLength":2}`), `{"a":"3"}`, unchanged},
		{labels, `{"a":"[\"red\"]"}`, `{"a":["red"]}`},
		{labels, `{"a":"[\"red\", 7]"}`, `{"a":["red", "7"]}`},
		{labels, `{"a":"red"}`, unchanged},
		{labels, `{"a":["red",null]}`, unchanged},
		{three, `{"a":null,"b":2,"c":null}`, `{"b":2,"c":null}`},
		{three, `{"a":1, "b":null, "c":"3"}`, `{"a":1, "c":3}`},
		{three, `{"a":null, "b":null}`, `{}`},
		{`{"required":["a"],"properties":{"a":{"type":"string"}}}`, `{"a":null}`, unchanged},
		{`{"additionalProperties":{"type":"integer"}}`, `{"x":"1"}`, `{"x":1}`},
		{`{"additionalProperties":{"type":"integer"}}`, `{"x":null}`, unchanged},
		{tree, `{"a":"{\"id\":\"1\",\"kids\":[{\"id\":\"2\",\"kids\":null}]}"}`, `{"a":{"id":1,"kids":[{"id":2}]}}`},
		{variants, `{"a":{"v":"3","kind":"count"}}`, `{"a":{"v":3,"kind":"count"}}`},
		{variants, `{"a":{"v":3,"kind":"name"}}`, `{"a":{"v":"3","kind":"name"}}`},
		{integer, `"{\"a\":\"3\"}"`, `{"a":3}`},
		{``, `"{\"a\":\"3\"}"`, `{"a":"3"}`},
		{integer, `"[]"`, unchanged},
		{integer, `{"a":"3"`, unchanged},
		{integer, ``, unchanged},
		{`[]`, `{"a":"3"}`, unchanged},
	} {
		got, changed := tool.Tool{Parameters: []byte(c.schema)}.ConvertArguments([]byte(c.args))
		want := c.want
		if want == unchanged {
			want = c.args
		}
		if string(got) != want || changed != (c.want != unchanged) {
			t.Errorf("%s with the schema %s gave %s, %v; want %s", c.args, c.schema, got, changed, want)
		}
	}
}

func TestConvertArgumentsGivesUpOnExponentialWork(t *testing.T) {
	doubling := `{"$defs":{"n":{"type":"array","allOf":[{"items":{"$ref":"#/$defs/n"}},{"items":{"$ref":"#/$defs/n"}}]}},
		"properties":{"a":{"$ref":"#/$defs/n"}}}`
	for depth, want := range map[int]bool{5: true, 200: false} {
		args := `{"a":"` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + `"}`
		if _, changed := (tool.Tool{Parameters: []byte(doubling)}).ConvertArguments([]byte(args)); changed != want {
			t.Errorf("at depth %d, changed is %v", depth, changed)
		}
	}
}
