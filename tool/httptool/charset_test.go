package httptool_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/freshet-run/freshet/tool"
)

func TestAResponsesEncodingIsNeverGuessed(t *testing.T) {
	const note = "[Some bytes of the response are not UTF-8, and are shown as \uFFFD.]\n"
	for _, c := range []struct{ contentType, body, want string }{
		{"application/json", "[\"Zürich\",\"Gen\xc3\"]", note + "[\"Zürich\",\"Gen\uFFFD\"]"},
		{"application/json; charset=utf-8", "\"Zürich\xc3", note + "\"Zürich\uFFFD"},
		{"text/plain", "K\xf6ln", note + "K\uFFFDln"},
		{"text/html", "<meta charset=windows-1252>K\xf6ln", "<meta charset=windows-1252>Köln"},
		{"text/plain; charset=iso-2022-jp", "\x1b$BEl5~\x1b(B", "東京"},
	} {
		base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			fmt.Fprint(w, c.body)
		})
		if got := use(t, define(t, base, nil), tool.Call{}); got != c.want {
			t.Errorf("%q: got %q, want %q", c.body, got, c.want)
		}
	}
}
