// Package openai speaks OpenAI's two wire formats. Use [New] for OpenAI
// itself, and [NewChat] for the many vendors and local servers that are
// compatible with it.
package openai

import (
	"github.com/freshet-run/freshet/internal/wire"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/provider/catalog"
)

// New returns a model that is reached through the Responses API. With nil
// options the key comes from OPENAI_API_KEY. OpenAI is asked to store nothing.
func New(model string, opts *provider.Options) provider.Model {
	return wire.New(&responsesFormat, model, opts)
}

// NewChat returns a model that is reached through the Chat Completions API.
// Name a vendor or give a base URL in the options; with neither it is OpenAI.
func NewChat(model string, opts *provider.Options) provider.Model {
	return wire.New(&chatFormat, model, opts)
}

var responsesFormat = wire.Format{
	Name:    catalog.OpenAIResponses,
	Maker:   "openai",
	Path:    "/responses",
	Request: newResponsesRequest,
	Decoder: newResponsesDecoder,
}

var chatFormat = wire.Format{
	Name:    catalog.OpenAIChat,
	Maker:   "openai",
	Path:    "/chat/completions",
	Request: newChatRequest,
	Decoder: newChatDecoder,
}
