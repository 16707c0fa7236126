package signature_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/signature"
)

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want %q", err, part)
	}
}

const order = `note:string(min 2) "What they wrote", rules?:string(cache), at?:datetime,
	lines?:object{ sku, count:number(integer) }[], photos?:image[], scan?:file, voice?:audio -> reply`

func TestRenderInput(t *testing.T) {
	got, err := parse(t, order).RenderInput(jsontext.Value(`{"lines": [{"count": 2, "sku": "a"}], "note": "Hi\nthere",
		"rules": "Be kind", "at": "2027-01-02T10:00:00+01:00", "voice": {"format": "wav", "data": "AQ=="},
		"photos": ["https://a.example/b.png", "data:image/png;base64,AQ=="],
		"scan": {"mimeType": "application/pdf", "data": "AQ==", "filename": "a.pdf"}}`))
	want := signature.Message{
		Text: "Rules: Be kind\n\nNote: Hi\nthere\n\nAt: 2027-01-02T10:00:00+01:00\n\nLines: [{\"sku\": \"a\", \"count\": 2}]\n\n" +
			"Photos: [attachment 1], [attachment 2]\n\nScan: [attachment 3]\n\nVoice: [attachment 4]",
		Media: []signature.Media{
			{MIMEType: "image/*", URL: "https://a.example/b.png"},
			{MIMEType: "image/png", Data: []byte{1}},
			{MIMEType: "application/pdf", Data: []byte{1}, Name: "a.pdf"},
			{MIMEType: "audio/wav", Data: []byte{1}},
		},
	}
	if err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, %v\nwant %q", got, err, want)
	}
}

func TestBadInput(t *testing.T) {
	s := parse(t, order)
	for in, want := range map[string]string{
		`[]`:                          "must be a JSON object",
		`{"note": `:                   "must be a JSON object",
		`{"note": null}`:              "note is missing",
		`{"note": 12}`:                "note must be text",
		`{"note": "a"}`:               "at least 2 characters",
		`{"note": "ab", "notes": 1}`:  `unknown field "notes": the fields are note, rules`,
		`{"note": "ab", "at": "now"}`: "at must be a date and time",
		`{"note": "ab", "lines": {}}`: "lines must be a JSON array",
		`{"note": "ab", "lines": [{"sku": "a", "count": "2"}]}`:                  "lines[0].count must be a whole number",
		`{"note": "ab", "lines": [{"size": 1}]}`:                                 `unknown field "lines[0].size"`,
		`{"note": "ab", "scan": "a.pdf"}`:                                        "scan needs a URL with a host",
		`{"note": "ab", "scan": {"data": "AQ=="}}`:                               `scan needs a "mimeType"`,
		`{"note": "ab", "scan": {"data": "?"}}`:                                  "base64",
		`{"note": "ab", "photos": [{"data": "AQ==", "mimeType": "text/plain"}]}`: "starts with image/",
	} {
		_, err := s.RenderInput(jsontext.Value(in))
		wantError(t, err, want)
	}
}

func TestPromptInput(t *testing.T) {
	for _, inputs := range []string{"task", "task?", "hint?, task"} {
		if got, err := parse(t, inputs+" -> reply").PromptInput(`a "b"`); err != nil || string(got) != `{"task":"a \"b\""}` {
			t.Errorf("%s: got %s, %v", inputs, got, err)
		}
	}
	for _, inputs := range []string{"task, plan", "task:number", "task:string[]", "task?, plan?"} {
		_, err := parse(t, inputs+" -> reply").PromptInput("a")
		wantError(t, err, "cannot fill the inputs task")
	}
}

func TestInputSchema(t *testing.T) {
	got := parse(t, `zip:string(max 5, pattern "^1") "Where", ages?:number(min 0, item "Years")[] "All", more?:json,
		who:object{ kind:class "a, b", on?:date } -> reply`).InputSchema()
	want := `{"type":"object","properties":{"zip":{"type":"string","description":"Where","pattern":"^1","maxLength":5},` +
		`"ages":{"type":"array","description":"All","items":{"type":"number","description":"Years","minimum":0}},"more":{},` +
		`"who":{"type":"object","properties":{"kind":{"type":"string","enum":["a","b"]},"on":{"type":"string","format":"date"}},` +
		`"required":["kind"],"additionalProperties":false}},"required":["zip","who"],"additionalProperties":false}`
	if string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestRenderedOutputReadsBack(t *testing.T) {
	s := parse(t, "task -> plan?!, reply, source:code(md), tags:string[], doc:json, ok:boolean")
	fields := ticks(`"reply":"a\nb","source":"´´´\nOk: no\n´´´","tags":["x","y"],"doc":"text","ok":true}`)
	text, err := s.RenderOutput(jsontext.Value(`{"plan":"SECRET",` + fields))
	if got := read(t, s, text); err != nil || got != "{"+fields || strings.Contains(text, "SECRET") {
		t.Errorf("%q reads back as %s, %v", text, got, err)
	}
}

func TestRenderExample(t *testing.T) {
	s := parse(t, "task, hint -> plan!, sum:number")
	user, assistant, err := s.RenderExample(jsontext.Value(`{"sum": 2, "plan": "Add", "task": "1+1", "id": 7}`))
	if err != nil || user.Text != "Task: 1+1" || assistant != "Plan: Add\nSum: 2" {
		t.Errorf("got %q, %q, %v", user, assistant, err)
	}
	_, _, err = s.RenderExample(jsontext.Value(`{"task": "1+1", "total": 2}`))
	wantError(t, err, "one of the outputs (plan, sum)")
}

func Example() {
	s, _ := signature.Parse(`complaint -> reply "Be brief", urgency:class "low, high", tags?:string[]`)
	fmt.Println(s.Instructions())

	p := s.NewParser(func(d signature.Delta) { fmt.Printf("%s %q\n", d.Field.Name, d.Text+string(d.Value)) })
	for _, token := range []string{"**Reply:** So", " sorry.\nUrg", "ency: High"} {
		p.Write(token)
	}
	fmt.Println(p.Close())
	// Output:
	// You are given these fields:
	// - Complaint (text)
	//
	// If you have tools and need them, call them first, and write no fields until you have their results. Then answer with these fields:
	// - Reply (text): Be brief
	// - Urgency (one of: low, high)
	// - Tags (optional; a JSON array, each item text)
	//
	// Start each field on a new line with its title and a colon. A value may run over several lines. Leave out an optional field that has no value. Write nothing before or after the fields, and put no Markdown around the titles:
	//
	// Reply: ...
	// Urgency: ...
	// Tags: ...
	// reply "So"
	// reply " sorry."
	// urgency "\"high\""
	// {"reply":"So sorry.","urgency":"high"} <nil>
}
