package builtin

import (
	"cmp"
	"context"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

// DefaultOpenAIImageModel is the model of [OpenAIImages] when none is named.
const DefaultOpenAIImageModel = "gpt-image-2.6-flare"

// OpenAIImages returns the tool "imageGenerate" on OpenAI's images API, or on
// that of another provider that opts describe. With nil options it reads
// OPENAI_API_KEY.
//
// The error names a missing key or a wrong setting. The tool is returned even
// then, and its calls fail with that error.
func OpenAIImages(model string, opts *provider.Options) (tool.Tool, error) {
	model = cmp.Or(model, DefaultOpenAIImageModel)
	api := hosted.Connect(*cmp.Or(opts, &provider.Options{}))
	return api.Tool(hosted.ImageGenerate(func(ctx context.Context, prompt string) ([]hosted.File, error) {
		var reply struct {
			hosted.Problem
			Data []hosted.File `json:"data"`
		}
		body := map[string]any{"model": model, "prompt": prompt}
		err := api.Do(ctx, hosted.Request{Path: "/images/generations", Body: body, Media: true}, &reply)
		if err == nil && reply.Data == nil {
			err = api.Failure(reply.Problem)
		}
		return reply.Data, err
	}), model)
}
