package wire

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"mime"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/llm"
)

// PDF is the one type of document that providers read besides plain text.
const PDF = "application/pdf"

// IsImage reports whether media is an image of a type that all providers read,
// or may be one.
func IsImage(media *llm.Media) bool {
	return slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp", "image/*"}, media.MIMEType)
}

// Address returns media's URL, or its data as one.
func Address(media *llm.Media) string {
	if len(media.Data) == 0 {
		return media.URL
	}
	prefix := "data:" + media.MIMEType + ";base64,"
	var address strings.Builder // so that megabytes are allocated once, not three times
	address.Grow(len(prefix) + base64.StdEncoding.EncodedLen(len(media.Data)))
	address.WriteString(prefix)
	encoder := base64.NewEncoder(base64.StdEncoding, &address)
	_, _ = encoder.Write(media.Data) // a Builder takes everything
	_ = encoder.Close()
	return address.String()
}

// fitMedia returns an attachment as a part that can be sent. If the model cannot
// take it, the part is a text that says that it was left out.
func (req *FittedRequest) fitMedia(media llm.Media, rules Rules) llm.Part {
	media = attachment.Inline(media)
	if text, ok := attachment.Text(&media); ok {
		if err := attachment.Check(&media); err != nil {
			req.Notice("some characters were lost: %v", err)
		}
		return llm.Part{Text: text}
	}
	media.MIMEType = mediaType(&media)
	var reason string
	switch {
	case len(media.Data) == 0 && media.URL == "" && media.FileID == "":
		reason = "it is empty"
	case req.Facts.TextOnly || !rules.TakesMedia(&media):
		reason = fmt.Sprintf("%s cannot take %.100q in this form", req.Model, media.MIMEType)
	default:
		return llm.Part{Type: llm.MediaPart, Media: &media}
	}
	notice := attachment.Describe(&media) + " was left out: " + reason
	req.Notice("%s", notice)
	return llm.Part{Text: "(" + notice + ")"}
}

// mediaType returns the most exact type that is known for media. Providers
// refuse an image under a wrong type, so its bytes take priority over its label.
func mediaType(media *llm.Media) string {
	label := baseType(media.MIMEType)
	vague := label == "" || strings.HasSuffix(label, "/*") || label == "application/octet-stream"
	if len(media.Data) > 0 {
		found := baseType(http.DetectContentType(media.Data))
		readByAll := found == PDF || IsImage(&llm.Media{MIMEType: found})
		if vague || readByAll || strings.HasPrefix(label, "image/") && strings.HasPrefix(found, "image/") {
			return found
		}
	}
	if !vague {
		return label
	}
	name := media.Name
	if u, err := url.Parse(media.URL); err == nil && path.Ext(u.Path) != "" {
		name = u.Path
	}
	if found := baseType(mime.TypeByExtension(path.Ext(name))); found == PDF || strings.HasPrefix(found, "image/") {
		return found
	}
	if label == "application/*" {
		return PDF // the only such document that a provider would fetch
	}
	return cmp.Or(label, "image/*")
}

// baseType returns a MIME type in lower case and without its parameters.
func baseType(mimeType string) string {
	mimeType, _, _ = strings.Cut(strings.ToLower(mimeType), ";")
	return strings.Replace(strings.TrimSpace(mimeType), "image/jpg", "image/jpeg", 1)
}
