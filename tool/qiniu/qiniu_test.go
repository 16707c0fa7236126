package qiniu_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted/hostedtest"
	"github.com/freshet-run/freshet/tool/qiniu"
)

const (
	query      = `{"query":"雨 & tides"}`
	postSearch = `POST /search/web {"max_results":5,"query":"雨 & tides"}`
)

func run(t *testing.T, subject tool.Tool, args string) string {
	return new(hostedtest.Host).Run(t.Context(), subject, args)
}

func TestDefinitions(t *testing.T) {
	opts := standIn(t)
	for name, subject := range map[string]tool.Tool{
		"webSearch": must(qiniu.WebSearch(opts)), "ocr": must(qiniu.OCR(opts)),
		"imageGenerate": must(qiniu.ImageGenerate("", opts)), "videoGenerate": must(qiniu.VideoGenerate("", opts)),
	} {
		if subject.Name != name || subject.Idempotent == strings.HasSuffix(name, "Generate") {
			t.Errorf("%s is named %s, and Idempotent is %t", name, subject.Name, subject.Idempotent)
		}
		// Nothing is sent, and so nothing paid, for a blank argument.
		if got := run(t, subject, `{"query":" ","url":" ","prompt":" "}`); !strings.HasPrefix(got, "error: ") {
			t.Errorf("%s took a blank argument: %s", name, got)
		}
	}
	if must(qiniu.VideoGenerate("", opts)).Revision == must(qiniu.VideoGenerate("veo-3.1", opts)).Revision {
		t.Error("a task of one model could be resumed on another")
	}
}

func TestWebSearch(t *testing.T) {
	const hit = `{"title":"T","url":"https://a.example","content":"C"}`
	const found = `{"results":[` + hit + `]}`
	for _, c := range []struct {
		status      int
		reply, want string
	}{
		{200, `{"success":true,"data":{"total":1,"results":[{"id":1,"title":"T","url":"u","content":"C","date":"2027-01-02","score":0.9}]}}`,
			`{"results":[{"title":"T","url":"u","content":"C","date":"2027-01-02"}]}`},
		{200, found, found},
		{200, `[{"title":"T","link":"https://a.example","snippet":"C"}]`, found},
		{200, "[" + strings.Repeat(hit+",", 19) + hit + "]", `{"results":[` + strings.Repeat(hit+",", 4) + hit + "]}"},
		{200, `[{"content":"` + strings.Repeat("雨", 9000) + `"}]`, `{"results":[{"title":"","url":"","content":"` + strings.Repeat("雨", 2000) + `…"}]}`},
		{200, "[{\"title\":\"caf\xe9 " + key + "\"}]", `{"results":[{"title":"caf� [redacted]","url":""}]}`},
		{200, `{"success":true,"data":{"results":null}}`, `{"results":[]}`},
		{200, `[]`, `{"results":[]}`},
		{200, `{"success":false,"message":"quota used up","data":{"results":[]}}`, "error: qiniu answered: quota used up"},
		{200, `{"success":false}`, "error: the search failed"},
		{200, `{}`, "error: check the base URL"},
		{200, `<html>`, "error: check the base URL"},
		{400, `{"error":{"message":"too\nlong","code":"bad_query"}}`, "error: HTTP 400 Bad Request: too long (code bad_query)"},
		{500, `{"message":"down","code":5001}`, "error: down (code 5001)"},
		{502, `<html>`, "error: qiniu answered HTTP 502 Bad Gateway"},
		{307, ``, "error: redirects are not followed"},
	} {
		expect(t, run(t, must(qiniu.WebSearch(standIn(t, exchange{postSearch, c.status, c.reply}))), query), c.want)
	}
}

func TestOCR(t *testing.T) {
	const request = `POST /images/ocr {"model":"ocr","url":"https://a.example/x.png?sig=a%2Fb"}`
	for reply, want := range map[string]string{
		`{"id":"1","text":"发票","confidence":0.9,"blocks":[{"text":"发","bbox":[0,0,1,1]}]}`: `{"text":"发票","confidence":0.9}`,

		`{"data":{"text":"a"}}`:                  `{"text":"a"}`,
		`{"result":{"content":"a"}}`:             `{"text":"a"}`,
		`{"data":{"result":{"text":"a"}}}`:       `{"text":"a"}`,
		`{"blocks":[{"text":"a"},{"text":"b"}]}`: `{"text":"a\nb"}`,
		`{"text":""}`:                            `{"text":""}`,
		`{"error":{"message":"cannot fetch"}}`:   "error: cannot fetch",
		`{"data":{}}`:                            "error: not the JSON",
	} {
		ocr := must(qiniu.OCR(standIn(t, exchange{request, 0, reply})))
		expect(t, run(t, ocr, `{"url":"https://a.example/x.png?sig=a%2Fb"}`), want)
	}
}

func TestKey(t *testing.T) {
	t.Setenv("QINIU_API_KEY", "")
	t.Setenv("QINIUCLOUD_API_KEY", "")
	search, err := qiniu.WebSearch(nil)
	if err == nil {
		t.Error("a missing key is no error")
	}
	expect(t, run(t, search, query), "error: webSearch on qiniu: no API key; set QINIU_API_KEY")

	opts := standIn(t, exchange{postSearch, 0, `[]`})
	opts.APIKey = ""
	t.Setenv("QINIUCLOUD_API_KEY", key+"\n")
	expect(t, run(t, must(qiniu.WebSearch(opts)), query), `{"results":[]}`)

	opts.APIKey = "sk-wrong-key"
	expect(t, run(t, must(qiniu.WebSearch(opts)), query), "error: [redacted] is not valid (code invalid_key); check the provider's apiKey")

	for want, bad := range map[string]provider.Options{
		"no API key; set the provider's apiKey": {IgnoreEnvironment: true},
		"no API key":                            {BaseURL: "https://api.openai.com/v1"},
		"is not an HTTP address":                {BaseURL: "user:sk-secret@qiniu.example"},
		"holds a line break":                    {APIKey: "sk-secret\nmore"},
	} {
		if _, err := qiniu.OCR(&bad); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sk-") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestEndlessReply(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		for spaces := strings.Repeat(" ", 1<<16); ; {
			if _, err := io.WriteString(w, spaces); err != nil {
				return
			}
		}
	}))
	defer server.Close()
	opts := &provider.Options{BaseURL: server.URL + "/v1/", APIKey: key}
	expect(t, run(t, must(qiniu.WebSearch(opts)), query), "error: more than 8 MiB")
	expect(t, run(t, must(qiniu.ImageGenerate("", opts)), prompt), "error: more than 64 MiB")
}
