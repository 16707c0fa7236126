// Package hosted is what the built-in tools that call a service have in common:
// how each looks to a model, whichever service is behind it, and a client for
// JSON APIs.
package hosted

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/freshet-run/freshet/tool"
)

const (
	// MaxHits is how many results a search gives the model.
	MaxHits = 5
	// maxHitRunes bounds an excerpt, so that all hits fit in a result in any script.
	maxHitRunes = 2000
)

// A Hit is one result of a search.
type Hit struct {
	Title   string `json:"title"`
	URL     string `json:"url"`
	Content string `json:"content,omitzero"`
	Date    string `json:"date,omitzero"`
}

// WebSearch returns the tool "webSearch".
func WebSearch(search func(ctx context.Context, query string) ([]Hit, error)) tool.Tool {
	type input struct {
		Query string `json:"query" jsonschema:"The words to search for"`
	}
	const description = "Search the web. Returns the title, address and an excerpt of the best matches."
	t := tool.Func("webSearch", description, func(ctx context.Context, in input) (map[string][]Hit, error) {
		if strings.TrimSpace(in.Query) == "" {
			return nil, errors.New("query is empty; give the words to search for")
		}
		hits, err := search(ctx, in.Query)
		hits = hits[:min(len(hits), MaxHits)]
		for i := range hits {
			hits[i].Content = clip(hits[i].Content, maxHitRunes)
		}
		return map[string][]Hit{"results": hits}, err
	})
	t.Idempotent, t.Timeout = true, time.Minute
	return t
}

// A Reading is the text found in an image.
type Reading struct {
	// Incomplete comes first so that it survives the cutting of a long result.
	Incomplete bool     `json:"incomplete,omitzero"`
	Text       string   `json:"text"`
	Confidence *float64 `json:"confidence,omitzero"`
}

// OCR returns the tool "ocr".
func OCR(read func(ctx context.Context, imageURL string) (Reading, error)) tool.Tool {
	type input struct {
		URL string `json:"url" jsonschema:"The image's public http or https address"`
	}
	t := tool.Func("ocr", "Read the text in an image.", func(ctx context.Context, in input) (Reading, error) {
		// Some model servers would read a file: URL from their own disk.
		u, ok := webURL(in.URL)
		if !ok {
			return Reading{}, fmt.Errorf("url must be an http or https address, not %.60q", in.URL)
		}
		return read(ctx, u.String())
	})
	t.Idempotent = true
	return t
}

// A Generator makes media from a prompt.
type Generator func(ctx context.Context, prompt string) ([]File, error)

// ImageGenerate returns the tool "imageGenerate".
func ImageGenerate(generate Generator) tool.Tool {
	return generator("image", "Generate an image from a description.", 5*time.Minute, generate)
}

// VideoGenerate returns the tool "videoGenerate".
func VideoGenerate(generate Generator) tool.Tool {
	return generator("video", "Generate a short video from a description. This takes minutes.", 15*time.Minute, generate)
}

func generator(kind, description string, timeout time.Duration, generate Generator) tool.Tool {
	type input struct {
		Prompt string `json:"prompt" jsonschema:"What to show, in detail: subject, setting and style"`
	}
	description += " Returns its URL; give that to the user exactly as it is."
	t := tool.Func(kind+"Generate", description, func(ctx context.Context, in input) (map[string][]string, error) {
		if strings.TrimSpace(in.Prompt) == "" {
			return nil, errors.New("prompt is empty; describe what to show")
		}
		call := tool.CallFrom(ctx)
		call.Progress(tool.Progress{Message: "Generating the " + kind})
		files, err := generate(ctx, in.Prompt)
		if err != nil {
			return nil, err
		}
		urls, err := publish(call, kind, files)
		return map[string][]string{kind + "s": urls}, err
	})
	t.Timeout = timeout
	return t
}

func webURL(text string) (*url.URL, bool) {
	u, err := url.Parse(strings.TrimSpace(text))
	return u, err == nil && u.Host != "" && (u.Scheme == "http" || u.Scheme == "https")
}

// clip shortens text to that many characters, and marks the cut.
func clip(text string, runes int) string {
	if short := fmt.Sprintf("%.*s", runes, text); len(short) < len(text) {
		return short + "…"
	}
	return text
}
