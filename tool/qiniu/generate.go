package qiniu

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

// ImageGenerate returns the tool "imageGenerate". An empty model is
// [DefaultImageModel].
func ImageGenerate(model string, opts *provider.Options) (tool.Tool, error) {
	a, model := connect(opts), cmp.Or(model, DefaultImageModel)
	images := route{kind: "image", start: "/images/generations", poll: "/images/tasks/", every: 2 * time.Second}
	return a.Tool(hosted.ImageGenerate(func(ctx context.Context, prompt string) ([]hosted.File, error) {
		return a.generate(ctx, images, map[string]any{"model": model, "prompt": prompt})
	}), model)
}

// VideoGenerate returns the tool "videoGenerate", on a Kling, Sora or Veo
// model. An empty model is [DefaultVideoModel].
func VideoGenerate(model string, opts *provider.Options) (tool.Tool, error) {
	a, model := connect(opts), cmp.Or(model, DefaultVideoModel)
	path, body := "/videos", klingRequest
	if strings.HasPrefix(strings.ToLower(model), "veo-") {
		path, body = "/videos/generations", veoRequest
	}
	videos := route{kind: "video", start: path, poll: path + "/", every: 3 * time.Second}
	return a.Tool(hosted.VideoGenerate(func(ctx context.Context, prompt string) ([]hosted.File, error) {
		return a.generate(ctx, videos, body(model, prompt))
	}), model)
}

// klingRequest returns the request body for a Kling or Sora model.
func klingRequest(model, prompt string) map[string]any {
	length := "duration"
	if strings.HasPrefix(strings.ToLower(model), "kling-v3") {
		length = "seconds"
	}
	return map[string]any{"model": model, "prompt": prompt, length: "5", "aspect_ratio": "16:9"}
}

func veoRequest(model, prompt string) map[string]any {
	return map[string]any{
		"model":      model,
		"instances":  []any{map[string]any{"prompt": prompt}},
		"parameters": map[string]any{"durationSeconds": 8, "aspectRatio": "16:9"},
	}
}
