package mcptool_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

// roles are what the test binary does when a test starts it as a child.
var roles = map[string]func(){"server": serveStdio, "newest": func() {
	server := mcp.NewServer(&mcp.Implementation{Name: "test"}, &mcp.ServerOptions{SupportedProtocolVersions: []string{"2026-07-28"}})
	mcp.AddTool(server, &mcp.Tool{Name: "ok"}, func(context.Context, *mcp.CallToolRequest, struct{}) (*mcp.CallToolResult, any, error) {
		return text("ok"), nil, nil
	})
	_ = server.Run(context.Background(), &mcp.StdioTransport{})
}}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv("ROLE")]; role != nil {
		role()
		return
	}
	os.Exit(m.Run())
}

func child(role string) *mcptool.Options {
	self, _ := os.Executable()
	return &mcptool.Options{Command: self, Env: map[string]string{"ROLE": role, "GORACE": "atexit_sleep_ms=0"}}
}

type handler = func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult

func text(format string, args ...any) *mcp.CallToolResult {
	return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: fmt.Sprintf(format, args...)}}}
}

func answers(result *mcp.CallToolResult) handler {
	return func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult { return result }
}

func newServer(handlers map[string]handler) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "test", Version: "1"}, nil)
	for name, h := range handlers {
		server.AddTool(&mcp.Tool{Name: name, InputSchema: map[string]any{"type": "object"}},
			func(ctx context.Context, req *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				return h(ctx, req), nil
			})
	}
	return server
}

func serveStdio() {
	fmt.Println("Listening on stdio")
	fmt.Println(`{"level":"info"}`)
	dir, _ := os.Getwd()
	_ = newServer(map[string]handler{
		"pid": answers(text("%d", os.Getpid())),
		"dir": answers(text("%s", dir)),
		"wait": func(ctx context.Context, _ *mcp.CallToolRequest) *mcp.CallToolResult {
			<-ctx.Done()
			return text("late")
		},
		"die": func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
			fmt.Fprintln(os.Stderr, "out of luck with", os.Getenv("API_KEY"))
			os.Exit(3)
			return nil
		},
		"flood": func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
			for chunk := strings.Repeat("x", 1<<20); ; {
				fmt.Print(chunk)
			}
		},
	}).Run(context.Background(), &mcp.StdioTransport{})
}

// overHTTP are the ways in which a server answers at a URL.
var overHTTP = map[string]func(*mcp.Server) http.Handler{
	"streamable": func(s *mcp.Server) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil)
	},
	"stateless": func(s *mcp.Server) http.Handler {
		return mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s },
			&mcp.StreamableHTTPOptions{Stateless: true, JSONResponse: true, PropagateRequestCancellation: true})
	},
	"sse": func(s *mcp.Server) http.Handler {
		return mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return s }, nil)
	},
}

func listen(t *testing.T, h http.Handler) *httptest.Server {
	web := httptest.NewServer(h)
	t.Cleanup(web.Close)
	return web
}

func serve(t *testing.T, server *mcp.Server) *mcptool.Options {
	return &mcptool.Options{URL: listen(t, overHTTP["streamable"](server)).URL}
}

func connect(t *testing.T, name string, opts *mcptool.Options) *mcptool.Server {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel() // the server must outlive it
	s, err := mcptool.Connect(ctx, name, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Close() })
	return s
}

type host struct {
	tool.Host
	progress chan tool.Progress
}

func (h host) Progress(p tool.Progress) {
	select {
	case h.progress <- p:
	default:
	}
}

func (host) SaveMedia(_ string, data []byte) (string, error) {
	return fmt.Sprintf("/media/%q", data[:min(len(data), 4)]), nil
}

func (host) AttachMedia(string, string, []byte) error { return nil }

func find(s *mcptool.Server, name string) tool.Tool {
	for _, t := range s.Tools() {
		if t.Name == name {
			return t
		}
	}
	panic("no tool " + name)
}

func run(ctx context.Context, s *mcptool.Server, name, args string) (string, error) {
	return find(s, name).Run(ctx, tool.Call{Arguments: []byte(args), Host: host{}})
}

func mustRun(t *testing.T, s *mcptool.Server, name, args string) string {
	t.Helper()
	got, err := run(t.Context(), s, name, args)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return got
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got the error %v, want one with %q", err, part)
		}
	}
}

func names(tools []tool.Tool) string {
	var all []string
	for _, t := range tools {
		all = append(all, t.Name)
	}
	return strings.Join(all, " ")
}
