package tool_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/tool"
)

func property(schema string) string { return `{"type":"object","properties":{"a":` + schema + `}}` }

func TestCheckArguments(t *testing.T) {
	draft4 := `{"$schema":"http://json-schema.org/draft-04/schema#","properties":{"a":{"minimum":0,"exclusiveMinimum":true}}}`
	tuple := `{"$schema":"http://json-schema.org/draft-07/schema#","properties":{"a":{"$id":"#/properties/a","items":[{"type":"string"}]}}}`
	tree := `{"$defs":{"n":{"required":["id"],"properties":{"kids":{"items":{"$ref":"#/$defs/n"}}}}},"properties":{"a":{"$ref":"#/$defs/n"}}}`
	lookahead := property(`{"pattern":"^(?!\\.)[\\p{L}.]+$"}`)
	for _, c := range []struct{ schema, args, want string }{
		{``, `{"a":1}`, ``},
		{``, `[]`, `the arguments must be a JSON object`},
		{`{"required":["b","a"]}`, `{}`, `a: is required; b: is required`},
		{property(`{"type":"integer"}`), `{"a":"7"}`, `a: must be integer, not string`},
		{property(`{"enum":["low","high"]}`), `{"a":"mid"}`, `a: must be one of 'low', 'high'`},
		{property(`{"maximum":10000}`), `{"a":10001}`, `a: must be at most 10000`},
		{property(`{"multipleOf":0.01}`), `{"a":19.99}`, ``},
		{property(`{"anyOf":[{"type":"string"},{"type":"null"}]}`), `{"a":1}`, `a: must be null, not number, or a: must be string, not number`},
		{property(`{"anyOf":[{"maximum":5,"type":"integer"},{"type":"null"}]}`), `{"a":6}`, `a: must be at most 5`},
		{property(`{"type":"string","nullable":true,"x-order":1,"format":"int32"}`), `{"a":""}`, ``},
		{`{"$schema":"https://example.com/own-draft","required":["a"]}`, `{}`, `a: is required`},
		{draft4, `{"a":1}`, ``},
		{draft4, `{"a":0}`, `a: must be more than 0`},
		{tuple, `{"a":[1]}`, `a.0: must be string, not number`},
		{tree, `{"a":{"id":1,"kids":[{}]}}`, `a.kids.0.id: is required`},
		{lookahead, `{"a":"å.b"}`, ``},
		{lookahead, `{"a":".env"}`, `a: must match ^(?!\.)[\p{L}.]+$`},
		{property(`{"pattern":"^[\\u0041-\\u005a]$"}`), `{"a":"B"}`, ``},
		{property(`{"pattern":"^(?=a)(a+)+\\1$"}`), `{"a":"` + strings.Repeat("a", 60) + `!"}`, `a: must match ^(?=a)(a+)+\1$`},
	} {
		got := ""
		if err := (tool.Tool{Parameters: []byte(c.schema)}).CheckArguments([]byte(c.args)); err != nil {
			got = err.Error()
		}
		if got != c.want {
			t.Errorf("%s with %s\n got %s\nwant %s", c.schema, c.args, got, c.want)
		}
	}
}

func TestCheckArgumentsStaysShort(t *testing.T) {
	strict := tool.Tool{Parameters: []byte(`{"properties":{"a":{"items":{"type":"string"}}},"additionalProperties":false}`)}
	args := fmt.Sprintf(`{"a":[%s1],"%s":1}`, strings.Repeat("1,", 5000), strings.Repeat("A", 50000))
	if err := strict.CheckArguments([]byte(args)); err == nil || len(err.Error()) > 600 || !strings.HasSuffix(err.Error(), "4997 more") {
		t.Errorf("got %.700v", err)
	}
}

func TestValidateNamesTheFault(t *testing.T) {
	file := filepath.Join(t.TempDir(), "schema.json")
	if err := os.WriteFile(file, []byte(`{}`), 0o600); err != nil {
		t.Fatal(err)
	}
	deep := strings.Repeat(`{"not":`, 200) + "{}" + strings.Repeat("}", 200)
	for _, c := range []struct{ schema, want string }{
		{`[]`, "must be a JSON object"},
		{`{"type":"string"}`, `type "object"`},
		{property(`{"type":"int"}`), "properties.a.type: must be one of"},
		{property(`{"pattern":"("}`), "properties.a.pattern"},
		{property(`{"$ref":"#/$defs/gone"}`), `"#/$defs/gone" not found`},
		{property(`{"$ref":"file://` + filepath.ToSlash(file) + `"}`), "points outside the schema"},
		{deep, "nested more than"},
	} {
		err := tool.Tool{Name: "t", Parameters: []byte(c.schema)}.Validate()
		if err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.80s: got %v, want %s", c.schema, err, c.want)
		}
	}
}

// doubling returns a schema in which each of n definitions applies the next
// twice, each time through the given wrapper.
func doubling(n int, wrapper string) []byte {
	var defs strings.Builder
	for i := range n {
		next := fmt.Sprintf(wrapper, fmt.Sprintf(`{"$ref":"#/$defs/%d"}`, i+1))
		fmt.Fprintf(&defs, `"%d":{"allOf":[%s,%[2]s]},`, i, next)
	}
	return fmt.Appendf(nil, `{"$defs":{%s"%d":{}},"properties":{"a":{"$ref":"#/$defs/0"}}}`, defs.String(), n)
}

func TestNoSchemaTakesExponentialTime(t *testing.T) {
	for _, wrapper := range []string{`%s`, `{"anyOf":[%s]}`, `{"not":%s}`, `{"if":%s}`, `{"dependentSchemas":{"a":%s}}`} {
		if err := (tool.Tool{Name: "t", Parameters: doubling(60, wrapper)}).Validate(); err == nil || !strings.Contains(err.Error(), "flatten it") {
			t.Errorf("%s: got %v", wrapper, err)
		}
	}
	for _, schema := range []string{`{"allOf":[{"$ref":"#"}]}`, `{"$dynamicAnchor":"n","properties":{"a":{"$dynamicRef":"#n"}}}`} {
		if (tool.Tool{Name: "t", Parameters: []byte(schema)}).Validate() == nil {
			t.Errorf("%s is valid", schema)
		}
	}

	// These double only as deep as the arguments go, like any recursive union.
	for wrapper, brackets := range map[string][2]string{
		`{"properties":{"a":%s}}`: {`{"a":`, `}`}, `{"patternProperties":{"^a":%s}}`: {`{"a":`, `}`}, `{"additionalProperties":%s}`: {`{"a":`, `}`},
		`{"items":%s}`: {`[`, `]`}, `{"prefixItems":[%s]}`: {`[`, `]`}, `{"contains":%s}`: {`[`, `]`},
	} {
		subject := tool.Tool{Name: "t", Parameters: doubling(60, wrapper)}
		nested := func(depth int) []byte {
			return []byte(`{"a":` + strings.Repeat(brackets[0], depth) + "1" + strings.Repeat(brackets[1], depth) + "}")
		}
		if err := subject.CheckArguments(nested(5)); err != nil {
			t.Errorf("%s: %v", wrapper, err)
		}
		if err := subject.CheckArguments(nested(60)); err == nil || !strings.Contains(err.Error(), "too much work") {
			t.Errorf("%s: got %v", wrapper, err)
		}
	}
}

func TestSlowPatternsDoNotAddUp(t *testing.T) {
	t.Parallel()
	list := tool.Tool{Parameters: []byte(property(`{"items":{"pattern":"^(?=a)(a+)+\\1$"}}`))}
	args := `{"a":[` + strings.Repeat(`"`+strings.Repeat("a", 60)+`!",`, 1000) + `""]}`
	if err := list.CheckArguments([]byte(args)); err == nil || !strings.Contains(err.Error(), "too much work") {
		t.Errorf("got %v", err)
	}
}

func TestLargeArgumentsAreNotTooMuchWork(t *testing.T) {
	list := tool.Tool{Parameters: []byte(property(`{"items":{"anyOf":[{"type":"null"},{"type":"string"},{"type":"integer"}]}}`))}
	if err := list.CheckArguments([]byte(`{"a":[` + strings.Repeat("1,", 100_000) + `1]}`)); err != nil {
		t.Error(err)
	}
}
