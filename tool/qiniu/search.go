package qiniu

import (
	"cmp"
	"context"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

// WebSearch returns the tool "webSearch".
func WebSearch(opts *provider.Options) (tool.Tool, error) {
	a := connect(opts)
	return a.Tool(hosted.WebSearch(a.search), "")
}

// A hit accepts the member names in Qiniu's documentation and those in its SDK.
type hit struct {
	hosted.Hit
	Link    string `json:"link"`
	Snippet string `json:"snippet"`
}

// A searchReply has its hits under data.results, under results, or alone.
type searchReply struct {
	hosted.Problem
	Success *bool `json:"success"`
	Data    struct {
		Results []hit `json:"results"`
	} `json:"data"`
	Results []hit `json:"results"`
}

func (a api) search(ctx context.Context, query string) ([]hosted.Hit, error) {
	body := map[string]any{"query": query, "max_results": hosted.MaxHits}
	var raw jsontext.Value
	if err := a.Do(ctx, hosted.Request{Path: "/search/web", Body: body}, &raw); err != nil {
		return nil, err
	}
	var reply searchReply
	var into any = &reply
	if raw.Kind() == '[' {
		into = &reply.Results
	}
	if jsonx.Unmarshal(raw, into) != nil {
		return nil, a.Unexpected()
	}
	switch {
	case reply.Success != nil && !*reply.Success:
		reply.Message = cmp.Or(reply.Message, "the search failed")
		return nil, a.Failure(reply.Problem)
	case reply.Success == nil && reply.Results == nil && reply.Data.Results == nil:
		return nil, a.Failure(reply.Problem)
	}
	var hits []hosted.Hit
	for _, h := range append(reply.Data.Results, reply.Results...) {
		h.URL, h.Content = cmp.Or(h.URL, h.Link), cmp.Or(h.Content, h.Snippet)
		hits = append(hits, h.Hit)
	}
	return hits, nil
}
