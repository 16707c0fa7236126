package outputschema_test

import (
	"testing"

	"github.com/freshet-run/freshet/internal/outputschema"
	"github.com/freshet-run/freshet/signature"
)

func TestAStringIsConvertedHoweverTheTypeIsWritten(t *testing.T) {
	for property, want := range map[string]string{
		`{"anyOf": [{"type": "integer"}, {"type": "null"}]}`: `3`,
		`{"type": ["integer", "null"]}`:                      `3`,
		`{"$ref": "#/$defs/count"}`:                          `3`,
		`{"enum": [1, 2, 3]}`:                                `3`,
		`{"type": ["integer", "string"]}`:                    `"3"`,
		`{}`:                                                 `"3"`,
	} {
		var streamed string
		schema := `{"type": "object", "$defs": {"count": {"type": "integer"}}, "properties": {"n": ` + property + `}}`
		p := outputschema.NewParser([]byte(schema), func(d signature.Delta) {
			if d.Value == nil {
				streamed += `"` + d.Text + `"`
			}
			streamed += string(d.Value)
		})
		p.Write(`{"n": "3"}`)
		if out, err := p.Close(); err != nil || string(out) != `{"n":`+want+`}` || streamed != want {
			t.Errorf("%s gave %s, %v, and streamed %s, want %s", property, out, err, streamed, want)
		}
	}
}
