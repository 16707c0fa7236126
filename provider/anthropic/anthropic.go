// Package anthropic speaks Anthropic's Messages API, for Claude and for
// servers that are compatible with it. Prompt caching is always on.
package anthropic

import (
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

// New returns a model that is reached through the Messages API. With nil
// options the key comes from ANTHROPIC_API_KEY.
func New(model string, opts *provider.Options) provider.Model {
	return wire.New(&format, model, opts)
}

var format = wire.Format{
	Name:      catalog.Anthropic,
	Maker:     "anthropic",
	Path:      "/messages",
	KeyHeader: "X-Api-Key",
	Headers:   map[string]string{"Anthropic-Version": "2023-06-01"},
	Request:   newRequest,
	Decoder:   newDecoder,
}
