package httptool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"unicode/utf8"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/httptool"
)

type options = httptool.Options

func serve(tb testing.TB, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	tb.Cleanup(server.Close)
	return server.URL
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	fmt.Fprint(w, strings.TrimSpace(r.Method+" "+r.RequestURI+" "+string(body)))
}

func define(tb testing.TB, target string, opts *options) tool.Tool {
	tb.Helper()
	t, err := httptool.New("t", "", target, opts)
	if err != nil {
		tb.Fatal(err)
	}
	return t
}

func use(tb testing.TB, t tool.Tool, call tool.Call) string {
	result, err := t.Run(tb.Context(), call)
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}

func TestArgumentsAreData(t *testing.T) {
	base := serve(t, echo)
	const notSegment = "error: id: is part of a URL's path"
	for _, c := range []struct{ method, target, args, want string }{
		{"", "/o/{id}", `{"id":7,"q":"a b&c=d","on":true,"none":null}`, "GET /o/7?q=a%20b%26c%3Dd&on=true"},
		{"", "/o/{id}/x", `{"id":"a/b?c#d@e:f%2F"}`, "GET /o/a%2Fb%3Fc%23d%40e%3Af%252F/x"},
		{"", "/må l/%2F/{id}", `{"id":"a/b"}`, "GET /m%C3%A5%20l/%2F/a%2Fb"},
		{"", "/o/{id}", `{"id":12345678901234567890,"v":1.10}`, "GET /o/12345678901234567890?v=1.10"},
		{"", "/o/{id}", `{"id":"{user.id}"}`, "GET /o/%7Buser.id%7D"},
		{"", "/o/{id}", `{"id":".."}`, notSegment},
		{"", "/o/{id}", `{"id":"."}`, notSegment},
		{"", "/o/{id}", `{"id":""}`, notSegment},
		{"", "/o/{id}", `{"id":"/"}`, notSegment},
		{"", "/o/{id}", `{"id":"x/../../admin"}`, notSegment},
		{"", "/o/{id}", `{}`, "error: id: is required"},
		{"", "/o/{id}", `{"id":1,"id":2}`, "error: the arguments are not valid JSON"},
		{"", "/?s={q}&p={page}#top", `{"q":"a&b","tag":["x",2],"o":{"a":1}}`, "GET /?s=a%26b&tag=x&tag=2&o=%7B%22a%22%3A1%7D"},
		{"", "/c/{user.id}?as={user.id}", `{"user.id":"u8"}`, "GET /c/u%2F7?as=u%2F7&user.id=u8"},
		{"", "/c/{user.org}", `{"user.org":"x"}`, "error: this tool needs the caller's user.org"},
		{"", "/?org={user.org}", `{}`, "error: this tool needs the caller's user.org"},
		{"", "/?shop_id=1", `{"shop_id":2}`, `error: the argument "shop_id" is fixed`},
		{"", "/?shop_id=1", `{"Shop.ID[]":2}`, `error: the argument "Shop.ID[]" is fixed`},
		{"", "/?f[a]=1", `{"f":2}`, `error: the argument "f" is fixed`},
		{"", "/?f[a]=1", `{"f[b]":2,"ff":3}`, "GET /?f[a]=1&f%5Bb%5D=2&ff=3"},
		{"post", "/?shop=1", `{"shop":2}`, `error: the argument "shop" is fixed`},
		{"post", "/o/{id}", `{"id":1,"n":9007199254740993,"o":{"a":[1.50]}}`, `POST /o/1 {"n":9007199254740993,"o":{"a":[1.50]}}`},
		{"PUT", "/", `{}`, "PUT / {}"},
		{"DELETE", "/", `{"id":1}`, "DELETE /?id=1"},
	} {
		call := tool.Call{Arguments: []byte(c.args), User: map[string]string{"id": "u/7"}}
		got := use(t, define(t, base+c.target, &options{Method: c.method}), call)
		if got != c.want && (!strings.HasPrefix(c.want, "error") || !strings.HasPrefix(got, c.want)) {
			t.Errorf("%s with %s\n got %s\nwant %s", c.target, c.args, got, c.want)
		}
	}
}

func TestAnyTextArrivesInItsPlace(t *testing.T) {
	mux := http.NewServeMux()
	mux.HandleFunc("/a/{v}/b", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.PathValue("v"), r.URL.Query()) })
	get := define(t, serve(t, mux.ServeHTTP)+"/a/{v}/b?q={v}", nil)
	random, alphabet := rand.New(rand.NewPCG(1, 2)), []rune("/\\.?#@&=%+;: \r\n{}å2F")
	for range 300 {
		value := ""
		for range 1 + random.IntN(6) {
			value += string(alphabet[random.IntN(len(alphabet))])
		}
		got := use(t, get, tool.Call{Arguments: fmt.Appendf(nil, `{"v":%s}`, jsonx.AppendString(nil, value))})
		if got != fmt.Sprint(value, url.Values{"q": {value}}) && !strings.HasPrefix(got, "error: v: is part of") {
			t.Fatalf("%q arrived as %q", value, got)
		}
	}
}

func TestIntegerParametersAndForms(t *testing.T) {
	post := define(t, serve(t, echo)+"/{id}", &options{
		Method:     "POST",
		Parameters: []byte(`{"properties":{"id":{"type":"integer"},"v":{"type":"number"}}}`),
		Headers:    map[string]string{"content-type": "application/x-www-form-urlencoded"},
	})
	if got := use(t, post, tool.Call{Arguments: []byte(`{"id":7.0,"v":2.0}`)}); got != "POST /7 v=2.0" {
		t.Error(got)
	}
	if get := define(t, "http://shop.example", nil); post.Idempotent || !get.Idempotent {
		t.Error("only GET should be idempotent")
	}
}

func TestHeadersAndRedaction(t *testing.T) {
	base := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Has("fail") {
			w.WriteHeader(http.StatusForbidden)
		}
		fmt.Fprint(w, r.URL.Query().Get("api_key"), " ", r.URL.Path)
		for _, name := range []string{"Accept", "Api-Version", "X-User", "Idempotency-Key", "Authorization", "X-Odd", "X-Caller", "X-Other"} {
			fmt.Fprint(w, " ", r.Header.Get(name))
		}
	})
	get := define(t, base+"/in-the-path?api_key=in%20query", &options{
		Headers: map[string]string{
			"Accept": "application/json", "Api-Version": "2027-01-01-preview", "X-User": "id={user.id}",
			"Authorization": "Bearer configured\n", "X-Odd": "0123456789abcdef",
		},
		ForwardHeaders: []string{"x-caller"},
		Secrets:        []string{"in-the-path"},
	})
	call := tool.Call{
		IdempotencyKey: "k1",
		User:           map[string]string{"id": "customer7"},
		Header:         http.Header{"X-Caller": {"forwarded"}, "X-Other": {"not forwarded"}},
	}
	const want = "[redacted] /[redacted] application/json 2027-01-01-preview id=customer7 k1 [redacted] [redacted] [redacted] "
	if got := use(t, get, call); got != want {
		t.Errorf("got %q", got)
	}
	call.Arguments = []byte(`{"fail":1}`)
	if got := use(t, get, call); got != "error: HTTP 403 Forbidden: "+want {
		t.Errorf("got %q", got)
	}
	for id, want := range map[string]string{"": "needs the caller's user.id", "a\r\nX-Admin: 1": "cannot carry"} {
		call.User["id"] = id
		if got := use(t, get, call); !strings.Contains(got, want) {
			t.Errorf("user %q: got %q", id, got)
		}
	}
}

func TestRedirects(t *testing.T) {
	handler := func(w http.ResponseWriter, r *http.Request) {
		switch to := r.URL.Query().Get("to"); {
		case r.URL.Path == "/moved":
			http.Redirect(w, r, "/", http.StatusMovedPermanently)
		case r.URL.Path == "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case to != "":
			http.Redirect(w, r, to, http.StatusTemporaryRedirect)
		default:
			fmt.Fprint(w, len(r.Header.Get("X-Key")+r.Header.Get("X-Token")+r.Header.Get("Authorization")+r.Referer()))
		}
	}
	home, away := serve(t, handler), serve(t, handler)
	opts := &options{Method: "POST", Headers: map[string]string{"X-Key": "1", "Authorization": "2"}, ForwardHeaders: []string{"X-Token"}}
	for target, want := range map[string]string{
		"/?to=/here":                      "3",
		"/?to=" + away:                    "0",
		"/?to=" + away + "/%3Fto=" + home: "0",
		"/moved":                          "has moved",
		"/loop":                           "more than 10 redirects",
	} {
		got := use(t, define(t, home+target, opts), tool.Call{Header: http.Header{"X-Token": {"3"}}})
		if got != want && (len(want) == 1 || !strings.Contains(got, want)) {
			t.Errorf("%s: got %s, want %s", target, got, want)
		}
	}
}

func TestPostIsNotResentWhenTheConnectionBreaks(t *testing.T) {
	var requests atomic.Int32
	base := serve(t, func(http.ResponseWriter, *http.Request) {
		if requests.Add(1) == 2 {
			panic(http.ErrAbortHandler)
		}
	})
	post, call := define(t, base+"/hooks/private-path", &options{Method: "POST"}), tool.Call{IdempotencyKey: "k"}
	use(t, post, call) // leaves a connection to reuse
	if got := use(t, post, call); requests.Load() != 2 || !strings.HasPrefix(got, "error: POST to 127.0.0.1") || strings.Contains(got, "private") {
		t.Errorf("%d requests, and %s", requests.Load(), got)
	}
}

func TestResponses(t *testing.T) {
	late := strings.Repeat("a", 2000) + "å"
	for _, c := range []struct {
		status                  int
		contentType, body, want string
	}{
		{200, "application/json", late, late},
		{200, "text/plain; charset=iso-8859-1", "bl\xe5", "blå"},
		{200, "text/plain; charset=gbk", "\xc4\xe3\xba\xc3", "你好"},
		{200, "text/plain", "\xff\xfeh\x00i\x00", "hi"},
		{200, "image/png", "\x89PNG\r\n\x1a\n\x00", `error: HTTP 200 OK: the response is binary data (Content-Type "image/png"), which cannot be read as text`},
		{204, "", "", "HTTP 204 No Content"},
		{404, "application/json", `{"error":"no such order"}`, `error: HTTP 404 Not Found: {"error":"no such order"}`},
		{500, "", "", "error: HTTP 500 Internal Server Error"},
	} {
		base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.contentType)
			w.WriteHeader(c.status)
			fmt.Fprint(w, c.body)
		})
		if got := use(t, define(t, base, nil), tool.Call{}); got != c.want {
			t.Errorf("%q: got %q", c.body, got)
		}
	}
}

func TestAnEndlessResponseIsCutCleanly(t *testing.T) {
	const secret = "XYZXYZXYZXYZXYZXYZXYZXYZ"
	base := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		for err := error(nil); err == nil; {
			_, err = fmt.Fprint(w, "世界"+secret)
		}
	})
	for limit := 200; limit < 235; limit++ {
		got := use(t, define(t, base, &options{MaxResultBytes: limit, Secrets: []string{secret}}), tool.Call{})
		if len(got) > limit || !utf8.ValidString(got) || strings.Contains(got, "X") ||
			!strings.HasPrefix(got, "世界[redacted]") || !strings.HasSuffix(got, "cut here.]") {
			t.Fatalf("limit %d: %q", limit, got)
		}
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	base := serve(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	if _, err := define(t, base, nil).Run(ctx, tool.Call{}); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestBadDefinitions(t *testing.T) {
	const shop = "https://shop.example"
	id := []byte(`{"properties":{"id":{}}}`)
	for _, c := range []struct {
		target string
		opts   options
		want   string
	}{
		{"shop.example/hunter2", options{}, "url must start with http"},
		{"https://me:hunter2@shop.example:port", options{}, "invalid host"},
		{shop + "{id}", options{}, "not in its host"},
		{shop + "/{{id}}", options{}, "brace"},
		{shop + "/?{id}=1", options{}, "not in the names"},
		{shop + "/{ID}", options{Parameters: id}, "uses {ID}"},
		{shop + "/?id=1", options{Parameters: id}, "write id={id}"},
		{shop, options{Method: "FETCH"}, "method must be one of"},
		{shop, options{Headers: map[string]string{"Key: hunter2": ""}}, "HTTP forbids"},
		{shop, options{Headers: map[string]string{"Key": "hunter2\nx"}}, "line break"},
		{shop, options{Headers: map[string]string{"X": "{id}"}, Parameters: id}, "cannot take the argument"},
		{shop, options{ForwardHeaders: []string{"host"}}, "cannot have Host"},
		{shop, options{Headers: map[string]string{"X": "{user.id}"}, ForwardHeaders: []string{"x"}}, "identity"},
	} {
		_, err := httptool.New("t", "", c.target, &c.opts)
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %s", c.target, err, c.want)
		}
	}
}

type canned struct{}

func (canned) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(strings.NewReader(`{"answer":42}`))}, nil
}

// BenchmarkCall measures the tool's own work, with no network.
func BenchmarkCall(b *testing.B) {
	post := define(b, "http://shop.example/lookup", &options{Method: "POST", Transport: canned{}})
	call := tool.Call{Arguments: []byte(`{"q":"umbrella"}`), IdempotencyKey: "k"}
	for b.Loop() {
		use(b, post, call)
	}
}

func TestRevisionFollowsTheTargetAndNotTheKey(t *testing.T) {
	revision := func(method, host, key string) string {
		target := fmt.Sprintf("https://u:%[2]s@%[1]s/bot%[2]s/{id}?api_key=%[2]s&v=1", host, key)
		return define(t, target, &options{Method: method, Secrets: []string{key}, Headers: map[string]string{"X-Key": key}}).Revision
	}
	first := revision("GET", "a.example", "hunter2")
	if strings.Contains(first, "hunter2") || first != revision("get", "a.example", "rotated") ||
		first == revision("POST", "a.example", "hunter2") || first == revision("GET", "b.example", "hunter2") {
		t.Errorf("the revision is %q", first)
	}
}
