package outputschema_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/internal/outputschema"
	"github.com/freshet-run/freshet/signature"
)

const schema = `{"type": "object", "required": ["title"], "$defs": {
	"step": {"type": "object", "properties": {"do": {"type": "string"}, "then": {"$ref": "#/$defs/step"}}}
}, "properties": {
	"title": {"type": "string", "maxLength": 9},
	"note": {"type": "string"},
	"owner": {"type": ["string", "null"]},
	"count": {"type": "integer"},
	"first": {"$ref": "#/$defs/step"},
	"steps": {"type": "array", "items": {"$ref": "#/$defs/step"}}
}}`

// parse returns the output or "!" and the error, and the deltas with each text's pieces joined.
func parse(chunks ...string) (output, deltas string) {
	var text *signature.Field
	p := outputschema.NewParser([]byte(schema), func(d signature.Delta) {
		if d.Field != text || d.Value != nil {
			deltas += " " + d.Field.Name + ":"
		}
		deltas, text = deltas+d.Text+string(d.Value), d.Field
	})
	for _, chunk := range chunks {
		p.Write(chunk)
	}
	out, err := p.Close()
	if err != nil {
		return "!" + err.Error(), deltas
	}
	return string(out), deltas
}

func TestRepliesInAnySplit(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 2))
	for _, c := range []struct{ reply, output, deltas string }{
		{`{"title": " é\ud83d\ude00\"", "count": 9007199254740993}`, `{"title":" é😀\"","count":9007199254740993}`, ` title: é😀" count:9007199254740993`},
		{`{"title": "", "steps": [ ], "größe": [1, [2, 3]]}`, `{"title":"","steps":[],"größe":[1,[2,3]]}`, ` title:"" steps:[] größe:[1] größe:[[2,3]]`},
		{`{"title": "null", "note": null, "owner": null}`, `{"title":"null","owner":null}`, ` title:null owner:null`},
		{
			`{"title": "a", "first": {"do": null, "then": {"then": null}}, "steps": [{"do": "],", "then": null}, {}]}`,
			`{"title":"a","first":{"then":{}},"steps":[{"do":"],"},{}]}`, ` title:a first:{"then":{}} steps:[{"do":"],"}] steps:[{}]`,
		},
		{`{"title": "a", "count": "3"}`, `{"title":"a","count":3}`, ` title:a count:3`},
		{"<think>\n{\"title\": \"no\"}</think>Here:\n```json\n{\"title\": \"a\"}\n```", `{"title":"a"}`, ` title:a`},
		{`Here it is: {"title": "a"}. Enjoy!`, `{"title":"a"}`, ` title:a`},
		{`{"title": null}`, `!title: is required`, ``},
		{`{"title": "far too long"}`, `!title: maxLength`, ` title:far too long`},
		{`{"title": "a", "title": "b"}`, `!title: is written twice`, ` title:a`},
		{`{"title": "a", "steps": [{do: 1}]}`, `!steps: is not valid JSON`, ` title:a`},
		{`{"title": "a", "steps": [{}}}`, `!not one valid JSON object`, ` title:a`},
		{`{"title": "ab\u00`, `!ends before`, ` title:ab`},
		{`I cannot.`, `!no JSON object`, ``},
	} {
		for _, longest := range []int{1, 2, 5, 20, 1000} {
			var chunks []string
			for rest := c.reply; rest != ""; {
				n := min(len(rest), 1+random.IntN(longest))
				chunks, rest = append(chunks, rest[:n]), rest[n:]
			}
			output, deltas := parse(chunks...)
			sameError := c.output[0] == '!' && output[0] == '!' && strings.Contains(output, c.output[1:])
			if output != c.output && !sameError || deltas != c.deltas {
				t.Errorf("%q\n got %s |%s\nwant %s |%s", chunks, output, deltas, c.output, c.deltas)
				break
			}
		}
	}
}
