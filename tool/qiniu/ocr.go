package qiniu

import (
	"cmp"
	"context"
	"strings"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

// OCR returns the tool "ocr". Qiniu fetches the image; Freshet does not.
func OCR(opts *provider.Options) (tool.Tool, error) {
	a := connect(opts)
	return a.Tool(hosted.OCR(a.read), "")
}

// An ocrReply has its reading at the top, or under data or result.
type ocrReply struct {
	hosted.Problem
	Text       *string  `json:"text"`
	Content    *string  `json:"content"`
	Confidence *float64 `json:"confidence"`
	Blocks     []struct {
		Text string `json:"text"`
	} `json:"blocks"`

	Data   *ocrReply `json:"data"`
	Result *ocrReply `json:"result"`
}

func (a api) read(ctx context.Context, imageURL string) (hosted.Reading, error) {
	body := map[string]any{"model": "ocr", "url": imageURL}
	var reply ocrReply
	if err := a.Do(ctx, hosted.Request{Path: "/images/ocr", Body: body}, &reply); err != nil {
		return hosted.Reading{}, err
	}
	for r := &reply; r != nil; r = cmp.Or(r.Data, r.Result) {
		text := cmp.Or(r.Text, r.Content)
		if text == nil && r.Blocks != nil {
			var lines []string
			for _, block := range r.Blocks {
				lines = append(lines, block.Text)
			}
			text = new(strings.Join(lines, "\n"))
		}
		if text != nil {
			return hosted.Reading{Text: *text, Confidence: r.Confidence}, nil
		}
	}
	return hosted.Reading{}, a.Failure(reply.Problem)
}
