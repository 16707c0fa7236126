package wire

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const (
	// windowLifetime is how long a server's answer about its window is used. The
	// server may be restarted with another window at any time.
	windowLifetime = time.Minute
	// windowWait is how long a server may take to describe itself.
	windowWait = 2 * time.Second
	// maxDescriptionBytes bounds that description, which may hold a chat template.
	maxDescriptionBytes = 4 << 20
)

// A reportedWindow is a local server's latest answer about its context window.
type reportedWindow struct {
	mu      sync.Mutex
	tokens  int
	expires time.Time
}

// isLocal reports whether the model's server is not that of a hosted vendor.
func (m *model) isLocal() bool { return m.host == "" && (m.vendor.Local || m.vendor.Wire == "") }

// Window implements [llm.WindowReporter].
func (m *model) Window(ctx context.Context) int {
	if m.unusable != nil || !m.isLocal() {
		return 0
	}
	m.window.mu.Lock()
	tokens, expires := m.window.tokens, m.window.expires
	m.window.mu.Unlock()
	if time.Now().Before(expires) {
		return tokens
	}

	// A server that does not answer now keeps the window that it had.
	tokens = cmp.Or(m.askForWindow(ctx), tokens)
	if ctx.Err() == nil {
		m.window.mu.Lock()
		defer m.window.mu.Unlock()
		m.window.tokens, m.window.expires = tokens, time.Now().Add(windowLifetime)
	}
	return tokens
}

// askForWindow knows a server by its provider's name, or else by its usual port.
func (m *model) askForWindow(ctx context.Context) int {
	switch name, port := m.vendor.Name, m.url.Port(); {
	case name == "llamacpp":
		var props struct {
			Settings struct {
				Window int `json:"n_ctx"`
			} `json:"default_generation_settings"`
		}
		m.describe(ctx, "/props", &props)
		return props.Settings.Window
	case name == "vllm":
		return m.listedWindow(ctx, "/v1/models")
	case name == "ollama" || port == "11434":
		if tokens := m.listedWindow(ctx, "/api/ps"); tokens > 0 {
			return tokens
		}
		// Ollama chooses the window as it loads a model, which a request without a prompt does.
		body, _ := jsonx.Marshal(map[string]string{"model": m.origin.Model}) // strings always encode
		m.askServer(ctx, m.stall, http.MethodPost, "/api/generate", body, new(struct{}))
		return m.listedWindow(ctx, "/api/ps")
	case name == "lmstudio" || port == "1234":
		return m.listedWindow(ctx, "/api/v0/models")
	}
	return 0
}

// listedWindow finds the model's window in a server's list of its models.
func (m *model) listedWindow(ctx context.Context, path string) int {
	type listed struct {
		ID       string `json:"id"`
		Name     string `json:"name"`
		Ollama   int    `json:"context_length"`
		VLLM     int    `json:"max_model_len"`
		LMStudio int    `json:"loaded_context_length"`
	}
	var list struct {
		Data   []listed `json:"data"`
		Models []listed `json:"models"`
	}
	m.describe(ctx, path, &list)
	for _, entry := range append(list.Data, list.Models...) {
		if name := cmp.Or(entry.ID, entry.Name); strings.EqualFold(name, m.origin.Model) || strings.EqualFold(name, m.origin.Model+":latest") {
			return cmp.Or(entry.Ollama, entry.VLLM, entry.LMStudio)
		}
	}
	return 0
}

func (m *model) describe(ctx context.Context, path string, answer any) {
	m.askServer(ctx, windowWait, http.MethodGet, path, nil, answer)
}

// askServer sends a request to a path beside the API's "/v1", and decodes the answer.
// It leaves answer as it is if that fails: the model's own request reports a server that is away.
func (m *model) askServer(ctx context.Context, limit time.Duration, method, path string, body []byte, answer any) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	address := *m.url
	address.Path, address.RawPath = strings.TrimSuffix(strings.TrimSuffix(address.Path, m.format.Path), "/v1")+path, ""
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return
	}
	request.Header = m.header.Clone()
	request.Header.Set("Accept", "application/json")
	response, err := m.client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if response.StatusCode == http.StatusOK {
		_ = json.UnmarshalRead(io.LimitReader(response.Body, maxDescriptionBytes), answer, jsonx.Lenient)
	}
}
