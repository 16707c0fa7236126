package mcptool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/tool/mcptool"
)

// A waiter is a server whose tool "wait" runs until it is cancelled or released.
type waiter struct {
	*mcp.Server
	started, cancelled, release chan struct{}
}

func newWaiter() *waiter {
	w := &waiter{started: make(chan struct{}, 9), cancelled: make(chan struct{}, 9), release: make(chan struct{})}
	w.Server = newServer(map[string]handler{
		"ok": answers(text("ok")),
		"wait": func(ctx context.Context, _ *mcp.CallToolRequest) *mcp.CallToolResult {
			w.started <- struct{}{}
			select {
			case <-ctx.Done():
				w.cancelled <- struct{}{}
			case <-w.release:
			}
			return text("late")
		},
	})
	return w
}

func TestInterruptedCalls(t *testing.T) {
	for kind, handle := range overHTTP {
		t.Run(kind, func(t *testing.T) {
			w := newWaiter()
			web := listen(t, handle(w.Server))
			defer close(w.release)
			s := connect(t, "s", &mcptool.Options{URL: web.URL})
			interrupted := func(ctx context.Context, interrupt func()) error {
				var wg sync.WaitGroup
				defer wg.Wait()
				wg.Go(func() { <-w.started; interrupt() })
				_, err := run(ctx, s, "wait", "{}")
				return err
			}

			ctx, cancel := context.WithCancel(t.Context())
			if err := interrupted(ctx, cancel); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v", err)
			}
			<-w.cancelled
			mustRun(t, s, "ok", "{}")

			wantError(t, interrupted(t.Context(), web.CloseClientConnections), "may or may not have taken effect")
			mustRun(t, s, "ok", "{}")
			if len(w.started) > 0 {
				t.Error("the call in flight was repeated")
			}
		})
	}
}

func TestCloseCancelsCalls(t *testing.T) {
	for kind, handle := range overHTTP {
		t.Run(kind, func(t *testing.T) {
			w := newWaiter()
			s := connect(t, "s", &mcptool.Options{URL: listen(t, handle(w.Server)).URL})
			go func() { <-w.started; _ = s.Close() }()
			_, err := run(t.Context(), s, "wait", "{}")
			wantError(t, err, "has been closed")
			<-w.cancelled
			_, err = run(t.Context(), s, "ok", "{}")
			wantError(t, err, "not sent", "has been closed")
		})
	}
}

func TestForgottenSession(t *testing.T) {
	var runs atomic.Int32
	server := newServer(map[string]handler{"count": func(context.Context, *mcp.CallToolRequest) *mcp.CallToolResult {
		return text("%d", runs.Add(1))
	}})
	s := connect(t, "s", serve(t, server))
	for session := range server.Sessions() {
		_ = session.Close()
	}
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			if _, err := run(t.Context(), s, "count", "{}"); err != nil {
				t.Error(err)
			}
		})
	}
	wg.Wait()
	if runs.Load() != 8 {
		t.Errorf("8 calls ran %d times", runs.Load())
	}
}

func TestEndlessResponse(t *testing.T) {
	for kind, handle := range overHTTP {
		t.Run(kind, func(t *testing.T) {
			inner := handle(newServer(map[string]handler{"ok": answers(text("ok")), "flood": answers(text("FLOOD"))}))
			web := listen(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { inner.ServeHTTP(flooder{w}, r) }))
			s := connect(t, "s", &mcptool.Options{URL: web.URL})
			_, err := run(t.Context(), s, "flood", "{}")
			wantError(t, err, "larger than 16 MiB")
			mustRun(t, s, "ok", "{}")
		})
	}
}

// A flooder writes without end from where a response says FLOOD.
type flooder struct{ http.ResponseWriter }

func (f flooder) Flush() { f.ResponseWriter.(http.Flusher).Flush() }

func (f flooder) Write(p []byte) (int, error) {
	head, _, floods := strings.Cut(string(p), "FLOOD")
	n, err := io.WriteString(f.ResponseWriter, head)
	for floods && err == nil {
		_, err = io.WriteString(f.ResponseWriter, strings.Repeat("x", 1<<16))
	}
	return n, err
}

func TestCredentialsAreSentAndRedacted(t *testing.T) {
	opts := serve(t, newServer(map[string]handler{"fail": func(_ context.Context, req *mcp.CallToolRequest) *mcp.CallToolResult {
		result := text("%s, %s, hunter33, hunter44", req.Extra.Header.Get("Authorization"), req.Extra.Header.Get("X-Team"))
		result.IsError = true
		return result
	}}))
	opts.URL += "?api_key=hunter33"
	opts.Headers, opts.Secrets = map[string]string{"Authorization": "Bearer hunter22", "x-team": "support"}, []string{"hunter44"}
	_, err := run(t.Context(), connect(t, "s", opts), "fail", "{}")
	if fmt.Sprint(err) != "[redacted], support, [redacted], [redacted]" {
		t.Errorf("got %v", err)
	}
}

func TestFailuresToConnect(t *testing.T) {
	other := listen(t, http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("another origin was reached") }))
	status := func(code int) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
	}
	for want, h := range map[string]http.HandlerFunc{
		"HTTP 401 Unauthorized; check the credentials":                       status(http.StatusUnauthorized),
		"as streamable HTTP: HTTP 404 Not Found; as SSE: HTTP 404 Not Found": status(http.StatusNotFound),
		"redirect to another origin":                                         http.RedirectHandler(other.URL, http.StatusTemporaryRedirect).ServeHTTP,
		"closed early":                                                       func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"not the origin of its url": func(w http.ResponseWriter, r *http.Request) {
			if r.Method != http.MethodGet {
				w.WriteHeader(http.StatusMethodNotAllowed)
				return
			}
			fmt.Fprintf(w, "event: endpoint\ndata: %s\n\n", other.URL)
			w.(http.Flusher).Flush()
			<-r.Context().Done()
		},
	} {
		opts := &mcptool.Options{URL: listen(t, h).URL + "/hunter22/mcp", Headers: map[string]string{"X-Key": "hunter33"}}
		_, err := mcptool.Connect(t.Context(), "s", opts)
		wantError(t, err, want)
		if strings.Contains(fmt.Sprint(err), "hunter") {
			t.Errorf("a credential is in %v", err)
		}
	}
}

func TestSilentServer(t *testing.T) {
	web := listen(t, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
	}))
	defer web.CloseClientConnections()
	for _, transport := range []mcptool.Transport{mcptool.HTTP, mcptool.SSE} {
		_, err := mcptool.Connect(t.Context(), "s", &mcptool.Options{URL: web.URL, Transport: transport, StartTimeout: 50 * time.Millisecond})
		wantError(t, err, "did not answer within 50ms")
	}
}
