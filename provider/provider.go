// Package provider holds what the model providers have in common. The models
// themselves come from its subpackages, one for each wire format:
//
//	anthropic.New("claude-sonnet-5-6", nil)
//	gemini.New("gemini-3.8-flash", nil)
//	openai.New("gpt-6.1-sol", nil)
//	openai.NewChat("deepseek-v4-pro", &provider.Options{Vendor: "deepseek"})
//	openai.NewChat("qwen3", &provider.Options{BaseURL: "http://127.0.0.1:8080/v1"})
package provider

import (
	"net/http"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// A Model is a model behind an HTTP API.
type Model interface {
	llm.Model

	// Check reports, without touching the network, why every call would
	// fail: a missing key or base URL, or a retired model. Stream returns the
	// same error.
	Check() error
}

// Options say where a model is served and how to reach it.
type Options struct {
	// Vendor is the provider's name. One that the catalog knows brings its
	// base URL, its key's environment variable and its quirks. Any other,
	// such as "local", needs a BaseURL and no key.
	//
	// The default is the vendor that owns BaseURL, or else the maker of the
	// wire format.
	Vendor string

	// BaseURL is the API's address up to and including its version, such as
	// "https://api.openai.com/v1". A query in it is sent with each request.
	BaseURL string

	// APIKey defaults to the vendor's environment variable. That key goes to
	// a BaseURL of your own only if Vendor is set too, and never to the
	// address of another vendor.
	APIKey string

	// IgnoreEnvironment takes no key and no base URL from the environment.
	// Set it when the options come from someone who must not use your keys.
	IgnoreEnvironment bool

	// Headers are added to each request. Their values are treated as secrets.
	Headers map[string]string

	// HTTPClient defaults to one that shares its connections with the rest
	// of Freshet. Redirects are never followed, as they would carry the key.
	HTTPClient *http.Client

	// StallTimeout is how long the provider may send nothing before the
	// attempt fails. Models can reason in silence for minutes, so the default
	// is 5 minutes, and 15 for Gemini.
	StallTimeout time.Duration

	// These replace what the catalog knows of the model.
	ContextWindow    int // in tokens
	Price            *llm.Price
	TakesTemperature *bool
}
