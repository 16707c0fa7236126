package mcptool_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

func offering(t *testing.T, server string, tools ...string) *mcptool.Server {
	handlers := map[string]handler{}
	for _, name := range tools {
		handlers[name] = answers(text("%s:%s", server, name))
	}
	return connect(t, server, serve(t, newServer(handlers)))
}

func TestPortableNames(t *testing.T) {
	long := strings.Repeat("n", 70)
	originals := []string{"3d", "a.b", "a_b", "c.d", long + "1", long + "2"}
	s := offering(t, "s", originals...)
	seen := map[string]bool{}
	for i, tl := range s.Tools() {
		if err := tl.Validate(); err != nil || seen[tl.Name] || mustRun(t, s, tl.Name, "{}") != "s:"+originals[i] {
			t.Errorf("%s became %s: %v", originals[i], tl.Name, err)
		}
		seen[tl.Name] = true
	}
	if !seen["_3d"] || !seen["c_d"] || mustRun(t, s, "a_b", "{}") != "s:a_b" {
		t.Errorf("names are %s", names(s.Tools()))
	}
}

func TestMerge(t *testing.T) {
	files, web := offering(t, "files", "read", "search", "time"), offering(t, "my web", "fetch", "search")
	own := []tool.Tool{{Name: "time"}}
	merged := mcptool.Merge(own, files, web, files)
	if got := names(merged); got != "time read files_search files_time fetch my_web_search" {
		t.Errorf("got %s", got)
	}
	if got := names(mcptool.Merge(own, web, files)); got != "time fetch my_web_search read files_search files_time" {
		t.Errorf("in the other order, got %s", got)
	}
	if got, err := merged[5].Run(t.Context(), tool.Call{}); got != "my web:search" {
		t.Errorf("got %q, %v", got, err)
	}
	taken := mcptool.Merge([]tool.Tool{{Name: "fetch"}, {Name: "my_web_fetch"}}, web)
	if !strings.HasPrefix(names(taken), "fetch my_web_fetch my_web_fetch_") {
		t.Errorf("with the prefixed name taken, got %s", names(taken))
	}
}

func TestResults(t *testing.T) {
	with := func(r *mcp.CallToolResult, data any) *mcp.CallToolResult { r.StructuredContent = data; return r }
	only := func(c mcp.Content) *mcp.CallToolResult { return &mcp.CallToolResult{Content: []mcp.Content{c}} }
	for want, result := range map[string]*mcp.CallToolResult{
		"The tool returned no content.":         {},
		`{"id":9007199254740993,"tag":"<b>"}`:   {StructuredContent: map[string]any{"id": 9007199254740993, "tag": "<b>"}},
		"Found one.\n" + `{"id":7}`:             with(text("Found one."), map[string]any{"id": 7}),
		`{"b": 1, "a": 2}`:                      with(text(`{"b": 1, "a": 2}`), map[string]any{"a": 2, "b": 1}),
		"wrapped":                               with(text("wrapped"), map[string]any{"result": "wrapped"}),
		`[Audio (audio/wav): /media/"RIFF"]`:    only(&mcp.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF....")}),
		"[Link: dot <data:image/png;base64,…>]": only(&mcp.ResourceLink{Name: "dot", URI: "data:image/png;base64,AAAA"}),
		`[Resource file:///a.pdf (application/pdf): /media/"%PDF"]`: only(&mcp.EmbeddedResource{
			Resource: &mcp.ResourceContents{URI: "file:///a.pdf", MIMEType: "application/pdf", Blob: []byte("%PDF-1.7")},
		}),
	} {
		s := connect(t, "s", serve(t, newServer(map[string]handler{"get": answers(result)})))
		if got := mustRun(t, s, "get", "{}"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestArgumentsArriveAsTheyAre(t *testing.T) {
	const args = `{"id":9007199254740993,"a":1.50}`
	s := connect(t, "s", serve(t, newServer(map[string]handler{
		"echo": func(_ context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
			return text("%s", req.Params.Arguments)
		},
	})))
	if got := mustRun(t, s, "echo", args); got != args {
		t.Errorf("got %s", got)
	}
}

func TestBadSchemaMovesToTheDescription(t *testing.T) {
	server := newServer(nil)
	server.AddTool(&mcp.Tool{Name: "odd", InputSchema: map[string]any{"type": "object", "required": "id"}},
		func(context.Context, *mcp.CallToolRequest) (*mcp.CallToolResult, error) { return text("ok"), nil })
	odd := find(connect(t, "s", serve(t, server)), "odd")
	if err := odd.Validate(); err != nil || !strings.Contains(odd.Description, `"required":"id"`) {
		t.Errorf("got %+v, %v", odd, err)
	}
}

func TestBadOptions(t *testing.T) {
	const url = "http://127.0.0.1/mcp"
	missing := serve(t, newServer(map[string]handler{"read": nil, "write": nil}))
	missing.Tools = []string{"reed"}
	for want, opts := range map[string]*mcptool.Options{
		"command or url must be set":    nil,
		"and not both":                  {Command: "x", URL: url},
		"transport must be stdio":       {Command: "x", Transport: mcptool.SSE},
		"transport must be http or sse": {URL: url, Transport: "ws"},
		"url must be a valid URL":       {URL: "localhost:3000"},
		"headers are for a url":         {Command: "x", Headers: map[string]string{"A": "b"}},
		"url takes no args or env":      {URL: url, Env: map[string]string{"A": "b"}},
		"env has":                       {Command: "x", Env: map[string]string{"A=b": ""}},
		"HTTP forbids":                  {URL: url, Headers: map[string]string{"A": "b\nc"}},

		`tools names "reed", which the server lacks; it has read, write`: missing,
	} {
		_, err := mcptool.Connect(t.Context(), "files", opts)
		wantError(t, err, "MCP server files: ", want)
		if _, ok := errors.AsType[*mcptool.OptionError](err); !ok {
			t.Errorf("%v is no OptionError", err)
		}
	}
}
