// Package gemini speaks Google's Gemini API, the one that takes an API key.
package gemini

import (
	"strings"
	"time"

	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

// New returns a model that is reached through the Gemini API. With nil options
// the key comes from GEMINI_API_KEY, or else GOOGLE_API_KEY.
func New(model string, opts *provider.Options) provider.Model {
	return wire.New(&format, strings.TrimPrefix(model, "models/"), opts)
}

var format = wire.Format{
	Name:         catalog.Gemini,
	Maker:        "google",
	Path:         "/models/{model}:streamGenerateContent?alt=sse",
	KeyHeader:    "X-Goog-Api-Key",
	StallTimeout: 15 * time.Minute,
	Request:      newRequest,
	Decoder:      newDecoder,
}
