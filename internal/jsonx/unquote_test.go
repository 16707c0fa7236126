package jsonx_test

import (
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

func FuzzUnquoteAgreesWithUnmarshal(f *testing.F) {
	for _, seed := range []string{
		``, `plain`, `\"\\\/\b\f\n\r\t`, `ends in \\`, `\\u0041`, `Zürich\n東京 🙂`,
		`a\nb \u00fc\ud83d\ude42 \"c`, `half \ud83d\n`, `\u0000`, `\ude42\ud83d\ud83d\ude42\ud83d\u0041`, "a\\n\xff\xe6\x9d\\tb",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, inner string) {
		quoted := jsontext.Value(`"` + inner + `"`)
		var want string
		if jsonx.Unmarshal(quoted, &want) != nil {
			t.Skip()
		}
		if got := jsonx.Unquote(quoted); got != want {
			t.Errorf("%s gave %q, want %q", quoted, got, want)
		}
	})
}
