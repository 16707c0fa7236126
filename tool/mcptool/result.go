package mcptool

import (
	"cmp"
	stdjson "encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool"
)

// exactJSON encodes what the SDK decoded, which keeps numbers exact as
// encoding/json's Number. A fixed order keeps providers' prompt caches warm.
var exactJSON = json.JoinOptions(jsonx.Lenient, json.Deterministic(true),
	json.WithMarshalers(json.MarshalFunc(func(n stdjson.Number) ([]byte, error) { return []byte(n), nil })))

// viewableTypes are those that models take as images or documents.
var viewableTypes = []string{"image/png", "image/jpeg", "image/gif", "image/webp", "application/pdf"}

// render turns a result into text for a model, and hands its files to host.
func (s *Server) render(result *mcp.CallToolResult, host tool.Host) string {
	var parts []string
	for _, content := range result.Content {
		if part := s.renderContent(content, host); part != "" {
			parts = append(parts, part)
		}
	}
	if data := structured(result); data != "" {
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

func (s *Server) renderContent(content mcp.Content, host tool.Host) string {
	switch c := content.(type) {
	case *mcp.TextContent:
		return c.Text
	case *mcp.ImageContent:
		return save(host, "Image", "", c.MIMEType, c.Data)
	case *mcp.AudioContent:
		return save(host, "Audio", "", c.MIMEType, c.Data)
	case *mcp.ResourceLink:
		return strings.TrimSpace(fmt.Sprintf("[Link: %s <%s>] %s", cmp.Or(c.Title, c.Name), shortURI(c.URI), c.Description))
	case *mcp.EmbeddedResource:
		r := cmp.Or(c.Resource, &mcp.ResourceContents{})
		label := "Resource " + shortURI(r.URI)
		isText := strings.HasPrefix(r.MIMEType, "text/") || strings.HasSuffix(r.MIMEType, "json")
		if len(r.Blob) == 0 || isText && utf8.Valid(r.Blob) {
			return "[" + label + "]\n" + cmp.Or(r.Text, string(r.Blob))
		}
		return save(host, label, s.fileName(r.URI), r.MIMEType, r.Blob)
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

// fileName returns the last step of a URI's path, or "".
func (s *Server) fileName(uri string) string {
	u, err := url.Parse(s.redact(uri))
	if err != nil {
		return ""
	}
	_, name := path.Split(u.Path)
	return name
}

// save keeps a file for the caller, shows it to the model if it is an image or
// a PDF, and returns a line about it. It does not fail the call, as the tool has
// done its work by now.
func save(host tool.Host, label, name, mimeType string, data []byte) string {
	// The bytes decide: servers label many files only as binary, and providers
	// refuse a request with an image that is none.
	found := http.DetectContentType(data)
	viewable := slices.Contains(viewableTypes, found)
	if viewable {
		mimeType = found
	}
	mimeType = cmp.Or(mimeType, "application/octet-stream")
	address, err := host.SaveMedia(mimeType, data)
	line := fmt.Sprintf("[%s (%s): %s]", label, mimeType, address)
	if err != nil {
		line = fmt.Sprintf("[%s (%s, %d bytes) could not be saved: %v]", label, mimeType, len(data), err)
	}
	if viewable {
		if err := host.AttachMedia(name, mimeType, data); err != nil {
			line += fmt.Sprintf(" It is not shown to the model: %v.", err)
		}
	}
	return line
}
