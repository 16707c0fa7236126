package mcptool

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool"
)

// asItCame encodes what the SDK decoded, which keeps numbers exact as
// encoding/json's Number. A fixed order keeps providers' prompt caches warm.
var asItCame = json.JoinOptions(jsonx.Lenient, json.Deterministic(true),
	json.WithMarshalers(json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return []byte(n), nil })))

// render turns a result into text for a model, and saves its binary parts.
func render(result *mcp.CallToolResult, host tool.Host) string {
	var parts []string
	for _, content := range result.Content {
		if part := renderContent(content, host); part != "" {
			parts = append(parts, part)
		}
	}
	if data := structured(result.StructuredContent, parts); data != "" {
		parts = append(parts, data)
	}
	switch {
	case len(parts) > 0:
		return strings.Join(parts, "\n")
	case result.IsError:
		return "The tool failed and gave no reason."
	}
	return "The tool returned no content."
}

func renderContent(content mcp.Content, host tool.Host) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ImageContent:
		return save(host, "Image", c.MIMEType, c.Data)
	case *mcp.AudioContent:
		return save(host, "Audio", c.MIMEType, c.Data)
	case *mcp.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[Link: %s <%s>] %s", cmp.Or(c.Title, c.Name), shortURI(c.URI), c.Description))
	case *mcp.EmbeddedResource:
		r := cmp.Or(c.Resource, &mcp.ResourceContents{})
		label := "Resource " + shortURI(r.URI)
		isText := strings.HasPrefix(r.MIMEType, "text/") || strings.HasSuffix(r.MIMEType, "json")
		if len(r.Blob) == 0 || isText && utf8.Valid(r.Blob) {
			return "[" + label + "]\n" + cmp.Or(r.Text, string(r.Blob))
		}
		return save(host, label, r.MIMEType, r.Blob)
	}
	return "[Content of a kind that cannot be shown]"
}

// shortURI leaves out the payload of a data URI.
func shortURI(uri string) string {
	if head, _, ok := strings.Cut(uri, ","); ok && strings.HasPrefix(uri, "data:") {
		return head + ",…"
	}
	return uri
}

// save does not fail the call, as the tool has done its work by now.
func save(host tool.Host, label, mimeType string, data []byte) string {
	mimeType = cmp.Or(mimeType, "application/octet-stream")
	url, err := host.SaveMedia(mimeType, data)
	if err != nil {
		return fmt.Sprintf("[%s (%s, %d bytes) could not be saved: %v]", label, mimeType, len(data), err)
	}
	return fmt.Sprintf("[%s (%s): %s]", label, mimeType, url)
}

// structured returns value as JSON, or "" if one of parts says the same.
func structured(value any, parts []string) string {
	encoded, err := json.Marshal(value, asItCame)
	data := string(encoded)
	if err != nil || data == "null" {
		return ""
	}
	want := canonical(data)
	repeats := func(part string) bool {
		// Python's SDK wraps what is not an object as {"result": …}.
		return canonical(part) == want || canonical(`{"result":`+part+"}") == want ||
			canonical(`{"result":`+string(jsonx.AppendString(nil, part))+"}") == want
	}
	if slices.ContainsFunc(parts, repeats) {
		return ""
	}
	return data
}

// canonical returns text as it is unless it is JSON.
func canonical(text string) string {
	value := jsontext.Value(text)
	if value.Canonicalize() != nil {
		return text
	}
	return string(value)
}
