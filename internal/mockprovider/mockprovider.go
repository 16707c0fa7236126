// Package mockprovider is a strict stand-in for each provider's API. It plays
// scripted replies, and refuses the requests that the real one refuses.
//
//	mock := mockprovider.New(t, mockprovider.Anthropic,
//		mockprovider.Call("weather", `{"city":"Oslo"}`),
//		mockprovider.Say("Bring an umbrella."))
//	agent.Model = mock.Model()
//	...
//	result := mock.LastRequest().Last().Text
//
// It shares no types with the wires that it checks. Its signatures depend only
// on what they sign, so a thread may move from one mock to another.
package mockprovider

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/anthropic"
	"github.com/freshet-run/freshet/provider/catalog"
	"github.com/freshet-run/freshet/provider/gemini"
	"github.com/freshet-run/freshet/provider/openai"
)

// Key is the API key that [Server.Model] sends. Any other is taken too.
const Key = "mock-secret-key"

// A Target is the API that a mock stands in for. Vendor and Model choose its
// quirks.
type Target struct{ Wire, Vendor, Model string }

// String names the target, as for a subtest.
func (t Target) String() string {
	return t.Wire + "," + t.Vendor + "," + strings.ReplaceAll(t.Model, "/", ":")
}

// The targets.
var (
	Chat      = Target{catalog.OpenAIChat, "local", "mock"} // needs no key
	Responses = Target{catalog.OpenAIResponses, "openai", "gpt-6.1-sol"}
	Anthropic = Target{catalog.Anthropic, "anthropic", "claude-sonnet-5-6"} // with bound thinking
	Gemini    = Target{catalog.Gemini, "google", "gemini-3.8-flash"}

	OpenAIChat = Target{catalog.OpenAIChat, "openai", "gpt-4.1"}
	DeepSeek   = Target{catalog.OpenAIChat, "deepseek", "deepseek-v4-flash"}
	Groq       = Target{catalog.OpenAIChat, "groq", "openai/gpt-oss-120b"}
	Mistral    = Target{catalog.OpenAIChat, "mistral", "mistral-large-latest"}
	OpenRouter = Target{catalog.OpenAIChat, "openrouter", "anthropic/claude-haiku-4.5"}
	LlamaCpp   = Target{catalog.OpenAIChat, "llamacpp", "gemma"}
	Ollama     = Target{catalog.OpenAIChat, "ollama", "qwen3"} // ignores tool_choice
	Azure      = Target{catalog.OpenAIResponses, "azure", "gpt-6.2-sol"}
	Haiku      = Target{catalog.Anthropic, "anthropic", "claude-haiku-4-5"} // thinks on a budget

	// Wires has one target for each wire, and All has the vendors' quirks too.
	Wires = []Target{Chat, Responses, Anthropic, Gemini}
	All   = slices.Concat(Wires, []Target{OpenAIChat, DeepSeek, Groq, Mistral, OpenRouter, LlamaCpp, Haiku})
)

// NewModel returns a model for the target, with the given way to reach it.
func (t Target) NewModel(opts provider.Options) provider.Model {
	opts.Vendor = t.Vendor
	return wireFormats[t.Wire].newModel(t.Model, &opts)
}

// A wireFormat is how the mock reads and writes one wire.
type wireFormat struct {
	newModel func(string, *provider.Options) provider.Model
	path     string
	read     func(*check, object)
	write    func(*script)
	failure  func(status int, code, message string) object
	overflow string // the overflow message, formatted with the tokens sent and the limit
}

var wireFormats = map[string]wireFormat{
	catalog.OpenAIChat: {
		openai.NewChat, "/chat/completions", readChat, writeChat, openAIFailure,
		"This model's maximum context length is %[2]d tokens. However, your messages resulted in %[1]d tokens.",
	},
	catalog.OpenAIResponses: {
		openai.New, "/responses", readResponses, writeResponses, openAIFailure,
		"Your input of %d tokens exceeds the context window of this model, %d.",
	},
	catalog.Anthropic: {
		anthropic.New, "/messages", readAnthropic, writeAnthropic, anthropicFailure,
		"prompt is too long: %d tokens > %d maximum",
	},
	catalog.Gemini: {
		gemini.New, ":streamGenerateContent", readGemini, writeGemini, geminiFailure,
		"The input token count (%d) exceeds the maximum number of tokens allowed (%d).",
	},
}

// A Server is one mock. It is an [http.RoundTripper] that needs no network and
// no goroutine, and an [http.Handler]. Set its fields before the first request.
type Server struct {
	Target
	// Respond answers once the scripted replies have run out. Without it,
	// that fails the test. It may be called concurrently.
	Respond func(Request) Reply
	// ContextLimit, if set, is the most [Request.Tokens] that are taken.
	ContextLimit int
	// Descriptions holds what a local server says of itself, by path, such as "/props".
	Descriptions map[string]string
	// AllowRefusals keeps an invalid request from failing the test.
	AllowRefusals bool

	t        testing.TB
	url      func() string
	mu       sync.Mutex
	replies  []Reply
	requests []Request
}

// New returns a mock that gives these replies in order. A request that it
// refuses uses up none.
func New(t testing.TB, target Target, replies ...Reply) *Server {
	s := &Server{Target: target, t: t, replies: slices.Clone(replies)}
	s.url = sync.OnceValue(func() string {
		server := httptest.NewServer(s)
		t.Cleanup(func() {
			server.CloseClientConnections() // which ends stalled replies
			server.Close()
		})
		return server.URL + "/v1"
	})
	return s
}

// Model returns a model that talks to the mock in memory, so it works under
// testing/synctest.
func (s *Server) Model() provider.Model { return s.ModelWith(provider.Options{}) }

// ModelWith is [Server.Model] with options, such as a price or a stall timeout.
func (s *Server) ModelWith(opts provider.Options) provider.Model {
	opts.BaseURL, opts.APIKey, opts.HTTPClient = "http://mock.invalid/v1", cmp.Or(opts.APIKey, Key), &http.Client{Transport: s}
	return s.NewModel(opts)
}

// URL starts the mock on a loopback port, once, and returns its base URL.
func (s *Server) URL() string { return s.url() }

// Add scripts more replies.
func (s *Server) Add(replies ...Reply) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.replies = append(s.replies, replies...)
}

// Requests returns the requests so far, refused ones too.
func (s *Server) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// LastRequest returns the latest request. Without one the test fails.
func (s *Server) LastRequest() Request {
	s.t.Helper()
	requests := s.Requests()
	if len(requests) == 0 {
		s.t.Fatalf("mock %v got no request", s.Target)
	}
	return requests[len(requests)-1]
}

// RoundTrip implements [http.RoundTripper].
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.Method == http.MethodGet || r.URL.Path == "/api/generate" {
		return s.describe(r), nil
	}
	body, err := io.ReadAll(r.Body)
	r.Body.Close()
	if err := cmp.Or(err, r.Context().Err()); err != nil {
		return nil, err
	}
	request := s.read(r, body)
	reply, number := s.choose(request)
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Request: r}
	for name, value := range reply.Header {
		response.Header.Set(name, value)
	}
	if reply.Status != 0 {
		response.StatusCode = reply.Status
		response.Header.Set("Content-Type", "application/json")
		report := wireFormats[s.Wire].failure(reply.Status, reply.Code, cmp.Or(reply.Error, http.StatusText(reply.Status)))
		response.Body = io.NopCloser(strings.NewReader(encode(report)))
		return response, nil
	}
	response.Header.Set("Content-Type", "text/event-stream")
	response.Body = newReplyBody(r.Context(), s.Target, request, reply, number)
	return response, nil
}

// describe answers a question about the server itself, which counts as no request.
func (s *Server) describe(r *http.Request) *http.Response {
	description, ok := s.Descriptions[r.URL.Path]
	response := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}, Request: r, Body: io.NopCloser(strings.NewReader(description))}
	if !ok {
		response.StatusCode = http.StatusNotFound
	}
	return response
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	response, err := s.RoundTrip(r)
	if err != nil {
		return
	}
	defer response.Body.Close()
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
	for buffer := make([]byte, 4096); err == nil; {
		_ = http.NewResponseController(w).Flush() // a client that has gone ends the body
		var n int
		n, err = response.Body.Read(buffer)
		_, _ = w.Write(buffer[:n])
	}
}

func (s *Server) read(r *http.Request, body []byte) Request {
	c := &check{wire: s.Wire, vendor: s.Vendor, url: r.URL, Request: Request{Header: r.Header.Clone(), Body: body}}
	wireFormat := wireFormats[s.Wire]
	var root object
	c.require(r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, wireFormat.path), "no route %s %s", r.Method, r.URL.Path)
	c.require(json.Unmarshal(body, &root) == nil, "the body is not a valid JSON object")
	wireFormat.read(c, root)
	c.conversation()
	c.Tokens = c.countTokens()
	return c.Request
}

// choose records a request and returns its reply and its number.
func (s *Server) choose(request Request) (reply Reply, number int) {
	request.Overflowed = request.Refusal == "" && s.ContextLimit > 0 && request.Tokens > s.ContextLimit
	s.mu.Lock()
	s.requests = append(s.requests, request)
	number = len(s.requests)
	scripted := len(s.replies) > 0 && request.Refusal == "" && !request.Overflowed
	if scripted {
		reply, s.replies = s.replies[0], s.replies[1:]
	}
	s.mu.Unlock()

	switch {
	case scripted:
	case request.Refusal != "":
		if !s.AllowRefusals {
			s.t.Errorf("mock %v refused request %d: %s\n%.4000s", s.Target, number, request.Refusal, request.Body)
		}
		reply = Reply{Status: http.StatusBadRequest, Error: request.Refusal}
	case request.Overflowed:
		message := fmt.Sprintf(wireFormats[s.Wire].overflow, request.Tokens, s.ContextLimit)
		reply = Reply{Status: http.StatusBadRequest, Code: "context_length_exceeded", Error: message}
	case s.Respond != nil:
		reply = s.Respond(request)
	default:
		s.t.Errorf("mock %v has no reply left for request %d, which ends in %+v", s.Target, number, request.Last())
		reply = Reply{Status: http.StatusBadRequest, Error: "the script has run out"}
	}
	return reply, number
}
