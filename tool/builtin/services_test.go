package builtin_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool/builtin"
	"github.com/freshet-run/freshet/tool/internal/hosted/hostedtest"
)

func TestSearXNG(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		if r.URL.Path != "/searx/search" || r.FormValue("format") != "json" || r.FormValue("engines") != "wikipedia" || password != "letmein" {
			t.Errorf("unexpected request %s", r.URL)
		}
		switch q := r.FormValue("q"); q {
		case "html only":
			http.Error(w, "<h1>Forbidden</h1>", http.StatusForbidden)
		case "limited":
			w.WriteHeader(http.StatusTooManyRequests)
		case "moved":
			http.Redirect(w, r, "/elsewhere", http.StatusFound)
		case "blocked":
			fmt.Fprint(w, `{"results":[],"unresponsive_engines":[["brave","CAPTCHA"],["bing","timeout"]]}`)
		case "nothing":
			fmt.Fprint(w, `{"results":[],"unresponsive_engines":[]}`)
		case "dated":
			fmt.Fprint(w, `{"results":[{"title":"letmein","url":"u","publishedDate":"2027-01-02T00:00:00"}]}`)
		default:
			fmt.Fprintf(w, `{"results":[{"title":%q,"url":"https://wikipedia.example","content":"C","publishedDate":null}]}`, q)
		}
	}))
	defer server.Close()
	for _, path := range []string{"/searx", "/searx/", "/searx/search"} {
		search, err := builtin.SearXNG(strings.Replace(server.URL, "//", "//me:letmein@", 1)+path+"?engines=wikipedia", nil)
		if err != nil {
			t.Fatal(err)
		}
		for query, want := range map[string]string{
			"雨&format=csv":      `{"results":[{"title":"雨&format=csv","url":"https://wikipedia.example","content":"C"}]}`,
			"!!g site:a :fr <3": `"title":"\"!!g\" site:a \":fr\" \"<3\""`,
			"dated":             `{"results":[{"title":"[redacted]","url":"u","date":"2027-01-02T00:00:00"}]}`,
			"nothing":           `{"results":[]}`,
			"html only":         "add json to search.formats",
			"limited":           "limiter.toml",
			"moved":             "redirects are not followed",
			"blocked":           "did not answer (brave: CAPTCHA, bing: timeout)",
		} {
			if got := use(t, search, fmt.Sprintf(`{"query":%q}`, query)); !strings.Contains(got, want) {
				t.Errorf("%s: got %s, want %s", query, got, want)
			}
		}
	}
	if _, err := builtin.SearXNG("localhost:8080", nil); err == nil {
		t.Error("an address without a scheme was accepted")
	}
}

// A reader is a vision model that fails as told before it answers.
type reader struct {
	failures []error
	text     string
	finish   llm.Finish
	saw      []string
}

func (r *reader) Info() llm.Info { return llm.Info{Origin: llm.Origin{Provider: "test", Model: "eye"}} }

func (r *reader) Stream(_ context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	r.saw = append(r.saw, req.Messages[0].Parts[0].Media.URL)
	if len(r.saw) <= len(r.failures) {
		return llm.Response{}, r.failures[len(r.saw)-1]
	}
	onDelta(llm.Delta{Text: r.text})
	return llm.Response{Parts: []llm.Part{{Type: llm.ReasoningPart, Text: "hm"}, {Text: r.text}}, Finish: r.finish}, nil
}

func TestVisionOCR(t *testing.T) {
	const image = "https://a.example/x.png"
	busy := &llm.Error{Message: "busy", Retryable: true}
	synctest.Test(t, func(t *testing.T) {
		for _, c := range []struct {
			model     reader
			url, want string
			attempts  int
		}{
			{reader{text: "Total\n42\n"}, image, `{"text":"Total\n42"}`, 1},
			{reader{text: "NO_TEXT"}, image, `{"text":""}`, 1},
			{reader{text: "Tot", finish: llm.FinishLength}, image, `{"incomplete":true,"text":"Tot"}`, 1},
			{reader{text: "Sorry", finish: llm.FinishContentFilter}, image, "error: test/eye declined to read the image", 1},
			{reader{text: "a", failures: []error{busy}}, image, `{"text":"a"}`, 2},
			{reader{failures: []error{busy, busy, busy}}, image, "error: busy", 3},
			{reader{failures: []error{&llm.Error{Message: "takes no images"}}}, image, "error: takes no images", 1},
			{reader{}, "file:///scan.png", `error: url must be an http or https address, not "file:///scan.png"`, 0},
		} {
			got := use(t, builtin.VisionOCR(&c.model), fmt.Sprintf(`{"url":%q}`, c.url))
			if got != c.want || !slices.Equal(c.model.saw, slices.Repeat([]string{image}, c.attempts)) {
				t.Errorf("got %s after %q, want %s after %d attempts", got, c.model.saw, c.want, c.attempts)
			}
		}
	})
}

func TestOpenAIImages(t *testing.T) {
	t.Setenv("OPENAI_API_KEY", "sk-environment")
	t.Setenv("OPENAI_BASE_URL", "")
	const saved = `{"images":["https://freshet.example/media/1"]}`
	for _, c := range []struct {
		model   string
		opts    provider.Options
		request string
		want    string
	}{
		{"", provider.Options{}, "api.openai.com Bearer sk-environment", saved},
		{"", provider.Options{BaseURL: "https://api.openai.com/v1"}, "api.openai.com Bearer sk-environment", saved},
		{"", provider.Options{BaseURL: "https://gateway.example/v1", Vendor: "openai"}, "gateway.example Bearer sk-environment", saved},
		{"", provider.Options{BaseURL: "https://gateway.example/v1"}, "gateway.example ", saved},
		{"dall-e-3", provider.Options{APIKey: "sk-mine"}, "api.openai.com Bearer sk-mine",
			"error: openai answered HTTP 400 Bad Request: no such model (request req_1)"},
	} {
		var request string
		c.opts.HTTPClient = hostedtest.Client(func(w http.ResponseWriter, r *http.Request) {
			request = r.URL.Host + " " + r.Header.Get("Authorization")
			data, _ := io.ReadAll(r.Body)
			body := jsontext.Value(data)
			_ = body.Canonicalize()
			w.Header().Set("X-Request-Id", "req_1")
			if r.URL.Path != "/v1/images/generations" || string(body) != `{"model":"gpt-image-2.6-flare","prompt":"a heron"}` {
				http.Error(w, `{"error":{"message":"no such model","code":null}}`, http.StatusBadRequest)
				return
			}
			fmt.Fprintf(w, `{"created":1,"data":[{"b64_json":%q}],"output_format":"png"}`, hostedtest.PNGBase64)
		})
		generate, err := builtin.OpenAIImages(c.model, &c.opts)
		if err != nil {
			t.Fatal(err)
		}
		var host hostedtest.Host
		if got := host.Run(t.Context(), generate, `{"prompt":"a heron"}`); got != c.want || request != c.request {
			t.Errorf("got %s from %q, want %s from %q", got, request, c.want, c.request)
		}
		if c.want == saved && !slices.Equal(host.Saved, []string{"image/png " + hostedtest.PNG}) {
			t.Errorf("saved %q", host.Saved)
		}
	}
}

func TestOpenAIImagesOnAzure(t *testing.T) {
	t.Setenv("AZURE_OPENAI_ENDPOINT", "https://azure.example/")
	t.Setenv("AZURE_OPENAI_API_KEY", "azure-key")
	client := hostedtest.Client(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.String() == "https://azure.example/openai/v1/images/generations" && r.Header.Get("Api-Key") == "azure-key" {
			fmt.Fprint(w, `{"data":[{"url":"https://cdn.example/i.png"}]}`)
		}
	})
	generate, _ := builtin.OpenAIImages("", &provider.Options{Vendor: "azure", HTTPClient: client})
	if got := new(hostedtest.Host).Run(t.Context(), generate, `{"prompt":"a heron"}`); got != `{"images":["https://cdn.example/i.png"]}` {
		t.Error(got)
	}
}
