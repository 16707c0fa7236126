package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"unicode"

	"github.com/freshet-run/freshet/provider"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/internal/hosted"
)

// SearXNGOptions are the optional settings of [SearXNG].
type SearXNGOptions struct {
	// Headers are sent with each request. Their values are treated as secrets.
	Headers map[string]string
	// HTTPClient defaults to one that shares its connections with the rest
	// of Freshet. Redirects are never followed.
	HTTPClient *http.Client
}

// SearXNG returns the tool "webSearch" on the SearXNG instance at baseURL,
// which must have the json format turned on. A user and password in baseURL,
// and a query such as ?language=de, are sent with each search.
func SearXNG(baseURL string, opts *SearXNGOptions) (tool.Tool, error) {
	opts = cmp.Or(opts, &SearXNGOptions{})
	api := hosted.Connect(provider.Options{Vendor: "SearXNG", IgnoreEnvironment: true, BaseURL: baseURL, Headers: opts.Headers, HTTPClient: opts.HTTPClient})
	return api.Tool(hosted.WebSearch(searxng{api}.search), "")
}

type searxng struct{ *hosted.Client }

var searxngHints = map[int]string{
	http.StatusForbidden:       "the instance seems to have the json format turned off; add json to search.formats in its settings.yml",
	http.StatusTooManyRequests: "the instance's limiter turns away programs; add this machine to pass_ip in its limiter.toml",
}

func (s searxng) search(ctx context.Context, query string) ([]hosted.Hit, error) {
	var reply struct {
		hosted.Problem
		Results []struct {
			hosted.Hit
			Published string `json:"publishedDate"`
		} `json:"results"`
		Unresponsive [][]string `json:"unresponsive_engines"` // each a name and a reason
	}
	err := s.Do(ctx, hosted.Request{Path: "/search", Query: url.Values{"q": {asWords(query)}, "format": {"json"}}}, &reply)
	if refusal, ok := errors.AsType[*hosted.StatusError](err); ok && searxngHints[refusal.Status] != "" {
		err = fmt.Errorf("%w: %s", err, searxngHints[refusal.Status])
	}
	switch {
	case err != nil:
		return nil, err
	case reply.Results == nil:
		return nil, s.Failure(reply.Problem)
	case len(reply.Results) == 0 && len(reply.Unresponsive) > 0:
		// A bare empty list would tell the model that the web has nothing.
		var engines []string
		for _, engine := range reply.Unresponsive {
			engines = append(engines, strings.Join(engine, ": "))
		}
		return nil, fmt.Errorf("no results, but some of SearXNG's engines did not answer (%s)", s.Quote(strings.Join(engines, ", ")))
	}
	var hits []hosted.Hit
	for _, result := range reply.Results {
		result.Date = result.Published
		hits = append(hits, result.Hit)
	}
	return hits, nil
}

// asWords quotes what SearXNG would take for a command: !engine, !!redirect,
// :language and <timeout.
func asWords(query string) string {
	words := strings.FieldsFunc(query, func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	for i, word := range words {
		if strings.IndexAny(word, "!:<") == 0 {
			words[i] = `"` + word + `"`
		}
	}
	return strings.Join(words, " ")
}
