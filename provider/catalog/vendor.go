// Package catalog knows the model vendors and their models: addresses, keys,
// quirks, abilities and prices. All of it is embedded data, read on first use.
//
// The catalog lags behind the vendors. A name that it lacks is no error, and a
// fact that it lacks is left at its zero value, which means unknown.
package catalog

import (
	_ "embed" // for the data files
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json"
)

// The wire formats.
const (
	OpenAIChat      = "openai-chat"
	OpenAIResponses = "openai-responses"
	Anthropic       = "anthropic"
	Gemini          = "gemini"
)

// A Vendor is a provider that is known by name. Its slices are shared and
// must not be changed.
type Vendor struct {
	Name    string   `json:"name"`
	Aliases []string `json:"aliases"`
	Wire    string   `json:"wire"`
	BaseURL string   `json:"baseURL"` // empty if each customer has their own

	// BaseURLVar is the environment variable that replaces BaseURL, and
	// BaseURLPath what its value leaves out, by the vendor's convention.
	BaseURLVar  string `json:"baseURLVar"`
	BaseURLPath string `json:"baseURLPath"`

	// KeyVars are the environment variables that may hold the key, the usual
	// one first.
	KeyVars []string `json:"keyVars"`
	// Local says that users run the server themselves, so a key is optional.
	Local bool `json:"local"`
	// DefaultModel is empty if the user decides which models exist.
	DefaultModel string `json:"defaultModel"`

	Profile Profile `json:"profile"`
}

// A Profile says how a vendor's Chat Completions requests differ from the
// most widely accepted form, which is the zero value.
type Profile struct {
	KeyHeader           string  `json:"keyHeader"`           // in place of a Bearer token
	MaxCompletionTokens bool    `json:"maxCompletionTokens"` // in place of max_tokens
	UsageUnasked        bool    `json:"usageUnasked"`        // stream_options is refused
	MaxTemperature      float64 `json:"maxTemperature"`
	// StrictTurns says that the user and the assistant must take turns.
	StrictTurns bool `json:"strictTurns"`
	// SignedCalls says that a call needs a Gemini thought signature.
	SignedCalls bool `json:"signedCalls"`
	// CacheControlFor starts the names of models that cache only when asked.
	CacheControlFor string `json:"cacheControlFor"`

	// CallIDs is "short" for at most 40 characters, "nine" for exactly nine
	// letters or digits, or empty if the vendor's own ids may be longer.
	CallIDs string `json:"callIDs"`
	// ReasoningSwitch is the field that turns reasoning on and off:
	// "thinking", "enable_thinking", "reasoning", "chat_template_kwargs", or
	// empty for reasoning_effort.
	ReasoningSwitch string `json:"reasoningSwitch"`
	// ReasoningEcho is "always" if assistant turns need reasoning_content,
	// "never" if they must lack it, or empty to send back what came.
	ReasoningEcho string `json:"reasoningEcho"`
	// Documents says how a PDF is sent: "none", "document_url",
	// "file_or_url", or empty for a file part with data or an id.
	Documents string `json:"documents"`

	// OutputSchema says when the vendor enforces a JSON Schema on an answer:
	// "always", "without tools", or empty for never. It applies to every wire.
	OutputSchema string `json:"outputSchema"`
	// ForcedTools says when the vendor obeys a tool choice that demands a call:
	// "never", "without reasoning", or empty for always.
	ForcedTools string `json:"forcedTools"`
}

//go:embed vendors.json
var vendorData []byte

var vendors = table[Vendor](vendorData)

// table returns a function that decodes embedded data once.
func table[T any](data []byte) func() []T {
	return sync.OnceValue(func() (rows []T) {
		if err := json.Unmarshal(data, &rows, json.RejectUnknownMembers(true)); err != nil {
			panic("catalog: " + err.Error())
		}
		return rows
	})
}

// Vendors returns the known vendors, in the order in which to look for one
// whose key is set. Those without a DefaultModel come last.
func Vendors() []Vendor { return slices.Clone(vendors()) }

// LookupVendor finds a vendor by its name or an alias, in any case.
func LookupVendor(name string) (Vendor, bool) {
	name = strings.ToLower(name)
	for _, vendor := range vendors() {
		if vendor.Name == name || slices.Contains(vendor.Aliases, name) {
			return vendor, true
		}
	}
	return Vendor{}, false
}
