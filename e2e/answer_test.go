package e2e

import (
	"fmt"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
)

func TestTypedAnswersStreamOutOfJSON(t *testing.T) {
	const answer = `{"reply": "So \"sorry\" \ud83d\ude00", "tags": ["charge"]}`
	for name, settings := range map[string]string{
		"signature":    `signature: "complaint -> reply, tags:string[]"`,
		"outputSchema": `outputSchema: {type: object, properties: {reply: {type: string}, tags: {type: array, items: {type: string}}}, required: [reply, tags]}`,
	} {
		t.Run(name, func(t *testing.T) {
			model := mock.New(t, mock.Chat, mock.Say(answer))
			p := newProject(t, provider(model)+"agents: {a: {model: mock/m, extraBody: {seed: 7}, "+settings+"}}")
			lines := p.ok("run", "--format", "fields", "Charged twice")
			contains(t, lines, `"delta":{"reply":"So`, `"delta":{"tags":["charge"]}`)
			if fields, _ := mergeChunks(t, lines); fmt.Sprint(fields) != `map[reply:So "sorry" 😀 tags:[charge]]` {
				t.Errorf("the chunks make %v", fields)
			}
			contains(t, string(model.LastRequest().OutputSchema), `"tags"`)
			contains(t, string(model.LastRequest().Body), `"seed":7`)
		})
	}
}
