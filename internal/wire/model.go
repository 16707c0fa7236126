// Package wire owns what the providers' wire formats share: finding the
// endpoint and its key, fitting a conversation to a wire's rules, sending the
// request, gathering the streamed reply, and making sense of errors. A format
// adds only its own request and its own events.
package wire

import (
	"cmp"
	"net/http"
	"time"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

const defaultStallTimeout = 5 * time.Minute

// A Format is one wire format.
type Format struct {
	Name  string // as in the catalog
	Maker string // the vendor that defined it, which is the default vendor

	// Path follows the base URL. It may have a query, and "{model}" in it
	// stands for the model's name.
	Path         string
	KeyHeader    string // empty for a Bearer token
	Headers      map[string]string
	StallTimeout time.Duration

	// Request returns the request's body, to be encoded as JSON.
	Request func(*FittedRequest) any
	// Decoder returns a function that adds one event's data to the reply.
	// The data is valid only during the call.
	Decoder func(*Reply) func(data []byte) error
}

// A model is a [provider.Model] that speaks one format.
type model struct {
	format *Format
	origin llm.Origin
	facts  catalog.Model
	client http.Client
	stall  time.Duration
	endpoint
	unusable error // why every call would fail, if the settings are wrong
	local    factsCache
}

// New returns a model that speaks format. It opens nothing.
func New(format *Format, name string, opts *provider.Options) provider.Model {
	if opts == nil {
		opts = &provider.Options{}
	}
	m := &model{format: format, client: http.Client{Transport: httpx.Transport}}
	m.stall = cmp.Or(max(opts.StallTimeout, 0), format.StallTimeout, defaultStallTimeout)
	if opts.HTTPClient != nil {
		m.client = *opts.HTTPClient
	}
	m.client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }

	m.vendor = chooseVendor(format, opts)
	m.origin = llm.Origin{Provider: m.vendor.Name, Model: name}
	m.facts = lookupFacts(m.origin, opts)
	if err := m.connect(opts); err != nil {
		m.unusable = &llm.Error{Message: m.origin.String() + ": " + err.Error()}
	}
	return m
}

func lookupFacts(origin llm.Origin, opts *provider.Options) catalog.Model {
	facts := catalog.LookupModel(origin.Provider, origin.Model)
	facts.ContextWindow = cmp.Or(opts.ContextWindow, facts.ContextWindow)
	facts.Price = cmp.Or(opts.Price, facts.Price)
	if takes := opts.TakesTemperature; takes != nil {
		facts.Temperature = "never"
		if *takes {
			facts.Temperature = ""
		}
	}
	return facts
}

func (m *model) Info() llm.Info {
	return llm.Info{Origin: m.origin, ContextWindow: m.facts.ContextWindow, Price: m.facts.Price, Local: m.isLocal(), Schemas: m.schemaSupport()}
}

func (m *model) Check() error { return m.unusable }
