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
	// factsLifetime is how long a server's description of itself is used. The server
	// may be restarted with another window or model at any time.
	factsLifetime = time.Minute
	// descriptionWait is how long a server may take to describe itself.
	descriptionWait = 2 * time.Second
	// maxDescriptionBytes bounds that description, which may hold a chat template.
	maxDescriptionBytes = 4 << 20
)

// serverFacts are what a local server says of itself. Zero values mean unknown.
type serverFacts struct {
	window  int
	noTools bool // its chat template drops tools
}

// A factsCache holds a local server's latest facts.
type factsCache struct {
	mu      sync.Mutex
	facts   serverFacts
	expires time.Time
}

// isLocal reports whether the model's server is not that of a hosted vendor.
func (m *model) isLocal() bool { return m.host == "" && (m.vendor.Local || m.vendor.Wire == "") }

// Window implements [llm.WindowReporter].
func (m *model) Window(ctx context.Context) int { return m.serverFacts(ctx).window }

func (m *model) serverFacts(ctx context.Context) serverFacts {
	if m.unusable != nil || !m.isLocal() {
		return serverFacts{}
	}
	m.local.mu.Lock()
	facts, expires := m.local.facts, m.local.expires
	m.local.mu.Unlock()
	if time.Now().Before(expires) {
		return facts
	}

	// A server that does not answer now keeps the facts that it had.
	facts = cmp.Or(m.askForFacts(ctx), facts)
	if ctx.Err() == nil {
		m.local.mu.Lock()
		defer m.local.mu.Unlock()
		m.local.facts, m.local.expires = facts, time.Now().Add(factsLifetime)
	}
	return facts
}

// askForFacts asks a local server to describe itself. It tells the kind of server by
// the provider's name, or else by the port.
func (m *model) askForFacts(ctx context.Context) (facts serverFacts) {
	switch name, port := m.vendor.Name, m.url.Port(); {
	case name == "llamacpp":
		var props struct {
			Settings struct {
				Window int `json:"n_ctx"`
			} `json:"default_generation_settings"`
			Template struct {
				Tools *bool `json:"supports_tools"`
			} `json:"chat_template_caps"`
		}
		m.describe(ctx, "/props", &props)
		facts.window, facts.noTools = props.Settings.Window, props.Template.Tools != nil && !*props.Template.Tools
	case name == "vllm":
		facts.window, _ = m.listedWindow(ctx, "/v1/models")
	case name == "ollama" || port == "11434":
		var absent bool
		facts.window, absent = m.listedWindow(ctx, "/api/ps")
		if absent {
			// Ollama chooses the window when it loads a model. A request without a prompt loads it.
			body, _ := jsonx.Marshal(map[string]string{"model": m.origin.Model}) // strings always encode
			m.askServer(ctx, m.stall, http.MethodPost, "/api/generate", body, new(struct{}))
			facts.window, _ = m.listedWindow(ctx, "/api/ps")
		}
	case name == "lmstudio" || port == "1234":
		facts.window, _ = m.listedWindow(ctx, "/api/v0/models")
	}
	return facts
}

// listedWindow finds the model's window in a server's list of its models. absent says
// that there is such a list, and that the model is not in it.
func (m *model) listedWindow(ctx context.Context, path string) (window int, absent bool) {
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
			return cmp.Or(entry.Ollama, entry.VLLM, entry.LMStudio), false
		}
	}
	return 0, list.Models != nil
}

func (m *model) describe(ctx context.Context, path string, answer any) {
	m.askServer(ctx, descriptionWait, http.MethodGet, path, nil, answer)
}

// askServer sends a request to a path beside the API's "/v1", and decodes the answer.
// It ignores failures, since the request for a reply will report a server that is down.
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
