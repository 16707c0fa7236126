package wire

import (
	"cmp"
	"encoding/base64"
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

// fitMedia returns an attachment as a part that can be sent, if there is one.
func (d *Draft) fitMedia(media llm.Media, rules Rules) (llm.Part, bool) {
	if rest, ok := strings.CutPrefix(media.URL, "data:"); ok {
		kind, encoded, _ := strings.Cut(rest, ";base64,")
		if data, err := base64.StdEncoding.DecodeString(encoded); err == nil && len(data) > 0 {
			media = llm.Media{Name: media.Name, MIMEType: kind, Data: data}
		}
	}
	media.MIMEType = mediaType(&media)
	if text, ok := attachment.Text(&media); ok {
		return llm.Part{Text: text}, true
	}
	switch {
	case len(media.Data) == 0 && media.URL == "" && media.FileID == "":
		d.Notice("an empty attachment was left out")
	case d.Facts.TextOnly || !rules.TakesMedia(&media):
		d.Notice("an attachment was left out: %s cannot take %.60q in this form", d.Model, cmp.Or(media.MIMEType, "a file of unknown type"))
	default:
		return llm.Part{Type: llm.MediaPart, Media: &media}, true
	}
	return llm.Part{}, false
}

// mediaType returns the most exact type that is known for media. Providers
// refuse an image under a wrong type, so its bytes count before its label.
func mediaType(media *llm.Media) string {
	label := essence(media.MIMEType)
	vague := label == "" || strings.HasSuffix(label, "/*") || label == "application/octet-stream"
	if len(media.Data) > 0 {
		if found := essence(http.DetectContentType(media.Data)); vague || strings.HasPrefix(label, "image/") && strings.HasPrefix(found, "image/") {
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
	if found := essence(mime.TypeByExtension(path.Ext(name))); found == PDF || strings.HasPrefix(found, "image/") {
		return found
	}
	if label == "application/*" {
		return PDF // the only such document that a provider would fetch
	}
	return cmp.Or(label, "image/*")
}

func essence(mimeType string) string {
	mimeType, _, _ = strings.Cut(strings.ToLower(mimeType), ";")
	return strings.Replace(strings.TrimSpace(mimeType), "image/jpg", "image/jpeg", 1)
}
