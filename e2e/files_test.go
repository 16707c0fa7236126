package e2e

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/freshet-run/freshet/internal/mockprovider"
)

// filesProject has a plain agent "a" and an agent "typed", on a model that answers each run.
func filesProject(t *testing.T) (*project, *mockprovider.Server) {
	mock := mockprovider.New(t, mockprovider.Chat)
	for range 10 {
		mock.Add(mockprovider.Say("Answer: fine"))
	}
	return newProject(t, provider(mock)+`agents:
  a: {model: mock/m}
  typed: {model: mock/m, signature: "city:string, table?:file -> answer:string"}
`), mock
}

func inUTF16(text string) string {
	encoded, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	return encoded
}

func inBase64(data string) string { return base64.StdEncoding.EncodeToString([]byte(data)) }

func TestTextOnTheCommandLine(t *testing.T) {
	p, mock := filesProject(t)
	p.write("wide.csv", inUTF16("city\r\nKöln"))
	p.write("wide.json", inUTF16(`{"city": "Köln"}`))
	p.write("ansi.csv", "city\nK\xf6ln")
	p.write("comma.json", "{\n  \"city\": \"Köln\",\n}")
	for _, c := range []struct{ stdin, command string }{
		{"", "run --agent a --attach wide.csv Read"},
		{"", "run --agent typed --input @wide.json"},
		{inUTF16(`{"city": "Köln"}`), "run --agent typed --input -"},
		{inUTF16("Köln"), "run --agent a"},
		{inUTF16("Köln\r\n"), "chat --agent a"},
	} {
		if out := p.pipe(c.stdin, strings.Fields(c.command)...); out.code != 0 {
			t.Fatalf("%s: %+v", c.command, out)
		}
		contains(t, mock.LastRequest().Last().Text, "Köln")
	}
	asked := len(mock.Requests())
	for _, c := range []struct{ stdin, command, want string }{
		{"", "run --agent a --attach ansi.csv Read", "ansi.csv is not UTF-8 text: line 2, column 2 has the byte 0xF6; save it as UTF-8"},
		{"", "run --agent a K\xf6ln", "the prompt is not UTF-8"},
		{"a\nK\xf6ln", "run --agent a", "standard input is not UTF-8 text: line 2, column 2"},
		{"\nK\xf6ln\n", "chat --agent a", "standard input is not UTF-8 text: line 2, column 2"},
		{"", `run --agent typed --input {"city":"a",}`, "--input is not valid JSON at line 1, column 12: remove the trailing comma"},
		{"", "run --agent typed --input @comma.json", "comma.json is not valid JSON at line 2, column 17"},
	} {
		out := p.pipe(c.stdin, strings.Fields(c.command)...)
		contains(t, out.stderr, c.want)
		if out.code == 0 || len(mock.Requests()) != asked {
			t.Errorf("%s was not refused", c.command)
		}
	}
}

func TestImportsNameThePlaceOfAFault(t *testing.T) {
	p, _ := filesProject(t)
	const checkpoint = `{"thread_id":"t","messages":[{"role":"user","content":"Köln"}]}`
	p.write("good.json", inUTF16(checkpoint+"\r\n"))
	for content, want := range map[string]string{
		"\n{\"id\":\"K\xf6ln\"}":                            "bad.json is not UTF-8 text: line 2, column 9",
		"[\n" + checkpoint + ",\n]":                         "bad.json: the import is not valid JSON at line 2",
		"[" + checkpoint:                                    "it ends too early",
		"[" + checkpoint + ",\n 7]":                         "bad.json: the entry at line 2, column 2: it must be a JSON object, not a number",
		`{"messages":[{"role":[]}]}`:                        "/messages/0/role has the wrong type: it must be a string, not an array",
		`{"records":[{"end":1}],"format":"freshet.thread"}`: "the export is damaged: /records/0/end has the wrong type: it must be a JSON object, not a number",
	} {
		p.write("bad.json", content)
		contains(t, p.run("threads", "import", "good.json", "bad.json").stderr, want)
	}
	p.ok("threads", "import", "good.json")
	contains(t, p.ok("threads", "show", "t"), "Köln")
}

func TestAttachmentsOverHTTP(t *testing.T) {
	p, mock := filesProject(t)
	s := p.serve()
	for i, c := range []struct{ route, body string }{
		{"a/runs", `{"threadId":%q,"prompt":"Read","attachments":[{"name":"a.csv","mimeType":%q,"data":%q}]}`},
		{"a/runs", `{"threadId":%q,"prompt":"Read","attachments":[{"name":"a.csv","url":"data:%s;base64,%s"}]}`},
		{"typed/runs", `{"threadId":%q,"input":{"city":"x","table":{"name":"a.csv","mimeType":%q,"data":%q}}}`},
		{"a/agui", `{"threadId":%q,"runId":"r","messages":[{"id":"m","role":"user","content":[
			{"type":"document","metadata":{"filename":"a.csv"},"source":{"type":"data","mimeType":%q,"value":%q}}]}]}`},
	} {
		const excel = "application/vnd.ms-excel"
		thread, route, data := fmt.Sprint("t", i), "/v1/agents/"+c.route, inBase64("K\xf6ln")
		refusal := s.call(http.StatusBadRequest, http.MethodPost, route, fmt.Sprintf(c.body, thread, excel, data))
		contains(t, refusal, "a.csv", "0xF6", "save it as UTF-8")
		s.call(http.StatusNotFound, http.MethodGet, "/v1/threads/"+thread, "")

		s.call(http.StatusOK, http.MethodPost, route, fmt.Sprintf(c.body, thread, excel+";charset=windows-1252", data))
		contains(t, mock.LastRequest().Last().Text, "<document name=\"a.csv\">\nKöln\n</document>")
		contains(t, p.ok("threads", "export", thread), data)
	}

	result := s.result("a", `{"prompt":"Sum it","attachments":[{"name":"q3.xls","data":"0M8R4KGxGuEAAA=="}]}`)
	contains(t, strings.Join(result.Notices, "\n"), `"q3.xls" was left out`)
	contains(t, mock.LastRequest().Last().Text, "Sum it", `"q3.xls" was left out`)

	const runs = "/v1/agents/a/runs"
	for attachments, want := range map[string]string{
		`{"name":"a"}`:    "/attachments/0 must have exactly one of",
		`{"url":"a.csv"}`: "/attachments/0 needs a URL with a host",
		`{"data":"a,b"}`:  "/attachments/0/data: illegal base64",
	} {
		contains(t, s.call(http.StatusBadRequest, http.MethodPost, runs, `{"prompt":"Hi","attachments":[`+attachments+`]}`), want)
	}
	s.call(http.StatusRequestEntityTooLarge, http.MethodPost, runs, `{"prompt":"Hi","attachments":[`+strings.Repeat(`{"data":"YQ=="},`, 100)+`{"data":"YQ=="}]}`)
	contains(t, s.call(http.StatusOK, http.MethodGet, "/openapi.json", ""), `"attachments"`, `"contentEncoding":"base64"`)

	contains(t, s.call(http.StatusBadRequest, http.MethodPost, runs, "{\"prompt\":\"K\xf6ln\"}"), "line 1, column 13 has the byte 0xF6")
	s.result("a", "{\"prompt\":\"K\xf6ln\"}", "Content-Type", "application/json; charset=iso-8859-1")
	contains(t, mock.LastRequest().Last().Text, "Köln")
}

func TestAThreadThatHoldsUnreadableTextGoesOn(t *testing.T) {
	p, mock := filesProject(t)
	const first = `{"id":"m1","role":"user","content":[{"type":"document","source":{"type":"data","mimeType":"text/csv","value":%q}}]}`
	const body = `{"threadId":"t","runId":%q,"messages":[%s]}`
	s := p.serve()
	readable, unreadable := inBase64("Koeln"), inBase64("K\xf6ln")
	s.call(http.StatusOK, http.MethodPost, "/v1/agents/a/agui", fmt.Sprintf(body, "r1", fmt.Sprintf(first, readable)))
	p.write("old.json", strings.ReplaceAll(p.ok("threads", "export", "t"), readable, unreadable))
	p.ok("threads", "import", "--thread", "old", "old.json")

	// The client repeats the file with its next question.
	next := fmt.Sprintf(body, "r2", fmt.Sprintf(first, unreadable)+`,{"id":"m2","role":"user","content":"And now?"}`)
	s.call(http.StatusOK, http.MethodPost, "/v1/agents/a/agui", strings.Replace(next, `"t"`, `"old"`, 1))
	contains(t, mock.LastRequest().Transcript(), "K\uFFFDln", "some characters are lost", "And now?")
}
