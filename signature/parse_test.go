package signature_test

import (
	"cmp"
	"errors"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/signature"
)

func parse(t testing.TB, text string) *signature.Signature {
	t.Helper()
	s, err := signature.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func roundTrip(t *testing.T, s *signature.Signature) {
	t.Helper()
	if again := parse(t, s.String()); !reflect.DeepEqual(again, s) {
		t.Fatalf("%s\ncame back as\n%s", s, again)
	}
}

func readFixture(t *testing.T, v any, path ...string) {
	t.Helper()
	data, err := os.ReadFile(testenv.Fixtures(t, path...))
	if err == nil {
		err = jsonx.Unmarshal(data, v)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// axField is a field, a field's type or an object's member, as Ax prints them.
type axField map[string]any

func (a axField) text(key string) string { s, _ := a[key].(string); return s }

func (a axField) bound(keys ...string) *float64 {
	for _, key := range keys {
		if n, ok := a[key].(float64); ok {
			return &n
		}
	}
	return nil
}

func agree(t *testing.T, got signature.Field, field, typ axField) {
	t.Helper()
	want := signature.Field{
		Name: got.Name, Type: signature.Type(cmp.Or(typ.text("name"), typ.text("type"))),
		Array: typ["isArray"] == true, Optional: field["isOptional"] == true, Internal: field["isInternal"] == true,
		Cache: field["isCached"] == true, Description: field.text("description"),
		Min: typ.bound("minimum", "minLength"), Max: typ.bound("maximum", "maxLength"), Format: typ.text("format"),
		Pattern: typ.text("pattern"), PatternHint: typ.text("patternDescription"), Language: typ.text("language"),
		Fields: got.Fields,
	}
	if field["title"] != nil {
		want.Item = typ.text("description")
	}
	options, _ := typ["options"].([]any)
	for _, option := range options {
		want.Options = append(want.Options, option.(string))
	}
	got.Description = cmp.Or(got.Description, got.Language) // Ax describes code by its language
	members, _ := typ["fields"].(map[string]any)
	if !reflect.DeepEqual(got, want) || len(members) != len(got.Fields) {
		t.Errorf("got %s, want %s with %d members", got, want, len(members))
	}
	for _, m := range got.Fields {
		member, _ := members[m.Name].(map[string]any)
		agree(t, m, member, member)
	}
}

func TestAgreesWithAx(t *testing.T) {
	type parsed struct {
		Description string    `json:"description"`
		Inputs      []axField `json:"inputs"`
		Outputs     []axField `json:"outputs"`
		Error       string    `json:"error"`
	}
	var cases []struct {
		Signature string  `json:"signature"`
		Ax19      *parsed `json:"ax19"`
		Ax24      *parsed `json:"ax24"`
	}
	readFixture(t, &cases, "crew", "signatures.json")
	if len(cases) == 0 {
		t.Fatal("no signatures")
	}
	for _, c := range cases {
		want := cmp.Or(c.Ax24, c.Ax19)
		if strings.Contains(c.Signature, "input:type") { // a generic name hid the unknown type from Ax
			want.Error = "invalid type"
		}
		s, err := signature.Parse(c.Signature)
		if refused := want.Error != "" && !strings.Contains(want.Error, "too generic"); refused != (err != nil) {
			t.Fatalf("%s: got error %v, Ax has %q", c.Signature, err, want.Error)
		}
		if want.Error != "" {
			continue
		}
		roundTrip(t, s)
		if s.Description != want.Description || len(s.Inputs) != len(want.Inputs) || len(s.Outputs) != len(want.Outputs) {
			t.Fatalf("%s: got %s", c.Signature, s)
		}
		fields := slices.Concat(want.Inputs, want.Outputs)
		for i, f := range slices.Concat(s.Inputs, s.Outputs) {
			if f.Name != fields[i]["name"] || f.Title() != fields[i]["title"] {
				t.Errorf("got %s titled %q, want %v", f.Name, f.Title(), fields[i])
			}
			agree(t, f, fields[i], fields[i]["type"].(map[string]any))
		}
	}
}

func TestCrewFiles(t *testing.T) {
	files, err := os.ReadDir(testenv.Fixtures(t, "crew", "configs"))
	if err != nil {
		t.Fatal(err)
	}
	for _, file := range files {
		var config struct {
			Crew []struct {
				Signature string           `json:"signature"`
				Examples  []map[string]any `json:"examples"`
			} `json:"crew"`
		}
		readFixture(t, &config, "crew", "configs", file.Name())
		for _, agent := range config.Crew {
			s := parse(t, agent.Signature)
			for _, example := range agent.Examples {
				data, _ := jsonx.Marshal(example)
				_, assistant, err := s.RenderExample(data)
				if err != nil {
					t.Fatal(err)
				}
				name := s.Outputs[0].Name
				want, _ := jsonx.Marshal(map[string]any{name: example[name]})
				if got := read(t, s, assistant); got != string(want) {
					t.Errorf("%s: got %s, want %s", file.Name(), got, want)
				}
			}
		}
	}
}

var valid = []string{
	`question -> result`,
	`'It\'s "so"' a_1?:json[] , when:dateRange->response?!:datetimeRange[] 'a \\ b'`,
	`aa:object(cache), bb:code(c++, cache) -> ok:boolean(true "yes", false "no"), nn:number(integer, min -1.5)`,
	`aa -> team:class[] "bug|how to" (bug "Broken", "how to" "A question") "Which team"`,
	`aa:object { x, Y_1?:object{ kind:class "a, b", at:code[] }[] "deep" } -> speech:audio`,
	`aa:string(pattern "^(?=.*\\d).+$" "has a digit", item "one")[] -> bb:string(format date-time)`,
}

func TestRoundTrip(t *testing.T) {
	for _, text := range valid {
		roundTrip(t, parse(t, text))
	}
}

func TestSyntaxErrors(t *testing.T) {
	// § marks where the error must point.
	for text, want := range map[string]string{
		`§`:                                          "expected a field name",
		`aa, bb§`:                                    `expected "," or "->"`,
		`aa -> bb, §`:                                "expected a field name",
		`"é" aa:§strin -> bb`:                        `unknown type "strin"`,
		"aa ->\n  bb:number §?":                      `expected "," or the end`,
		`aa:string §[] -> bb`:                        `found "[] -> bb"`,
		`§Aa -> bb`:                                  "camelCase",
		`§a -> bb`:                                   "2 to 50",
		`aa -> §aa`:                                  "used twice",
		`§aa! -> bb`:                                 "only an output",
		`§aa:class "x" -> bb`:                        "cannot be a class",
		`aa -> bb:class§`:                            "options in quotes",
		`aa -> §bb:class " , "`:                      "needs options",
		`aa -> §bb:class "x, X"`:                     "differ in more than case",
		`aa -> bb:class "x" (§y "why")`:              "class's options",
		`aa -> §bb:image`:                            "an output cannot",
		`aa -> §bb:code[]`:                           "cannot be an array",
		`aa -> bb §"open`:                            "never closed",
		`aa:string(§) -> bb`:                         "expected a modifier",
		`aa:string(min 1,§) -> bb`:                   "expected a modifier",
		`aa:string(min 1, §min 2) -> bb`:             "twice",
		`aa:boolean(§max 1) -> bb`:                   "does not apply",
		`aa:number(min §x) -> bb`:                    "expected a number",
		`§aa:number(min 2, max 1) -> bb`:             "min is above max",
		`aa:string(format §ip) -> bb`:                "the formats are",
		`aa:string(pattern §"(") -> bb`:              "regexp",
		`§aa:string(item "x") -> bb`:                 "only to an array",
		`aa -> §bb:string(cache)`:                    "only to inputs",
		`aa -> bb:object{ §}`:                        "expected a field name",
		`aa -> bb:object{ x, §y:file }`:              "cannot hold",
		`aa -> bb:object{ x§`:                        `expected "," or "}"`,
		"aa -> " + nest(16) + "bb:§" + nest(999)[3:]: "nest 16 deep",
		strings.Repeat(" ", 256<<10) + "§aa -> bb":   "256 KiB",
	} {
		before, after, _ := strings.Cut(text, "§")
		lines := strings.Split(before, "\n")
		_, err := signature.Parse(before + after)
		e, ok := errors.AsType[*signature.SyntaxError](err)
		if !ok || !strings.Contains(e.Error(), want) || e.Line != len(lines) || e.Column != len([]rune(lines[len(lines)-1]))+1 {
			t.Errorf("%.80s: got %v, want %q", text, err, want)
		}
	}
}

func nest(depth int) string { return strings.Repeat("bb:object{", depth) }

func TestFieldJSON(t *testing.T) {
	got, _ := jsonx.Marshal(parse(t, `aa -> tags?:class[] "x" "Tags"`).Outputs[0])
	if want := `{"name":"tags","type":"class","array":true,"optional":true,"internal":false}`; string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range valid {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		s, err := signature.Parse(text)
		if err != nil {
			if e, ok := errors.AsType[*signature.SyntaxError](err); !ok || e.Column < 1 || e.Column > len(text)+1 {
				t.Fatalf("error without a place: %v", err)
			}
			return
		}
		roundTrip(t, s)
		if !s.InputSchema().IsValid() || s.Instructions() == "" {
			t.Fatalf("bad schema or instructions: %s", s.InputSchema())
		}
	})
}
