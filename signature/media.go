package signature

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// Media is the value of an image, audio or file input. It has either Data or a
// URL. In an input object it may also be a string: a URL or a base64 data URL.
type Media struct {
	MIMEType string `json:"mimeType,omitzero"` // for a URL, may be just "image/*" or "audio/*", or empty
	Name     string `json:"name,omitzero"`
	Data     []byte `json:"data,omitempty"`
	URL      string `json:"url,omitzero"`
}

// attach adds a field's media to the message and returns the words that point to them.
func (m *Message) attach(f Field, v jsontext.Value) (string, error) {
	var items []jsontext.Value
	if !f.Array {
		items = append(items, v)
	} else if jsonx.Unmarshal(v, &items) != nil {
		return "", mustBe(f.Name, "an array")
	}
	var mentions []string
	for _, item := range items {
		media, err := readMedia(f.Type, item)
		if err != nil {
			return "", fmt.Errorf("%s %w", f.Name, err)
		}
		m.Media = append(m.Media, media)
		mentions = append(mentions, fmt.Sprintf("[attachment %d]", len(m.Media)))
	}
	return cmp.Or(strings.Join(mentions, ", "), "none"), nil
}

func readMedia(typ Type, v jsontext.Value) (Media, error) {
	var in struct {
		Media
		// Ax's spellings
		Filename string `json:"filename"`
		FileURI  string `json:"fileUri"`
		Format   string `json:"format"`
	}
	if v.Kind() == '"' {
		in.URL = unquote(v)
	} else if json.Unmarshal(v, &in, jsonx.Lenient, json.RejectUnknownMembers(true)) != nil {
		return Media{}, errors.New(`must be a URL, or an object with "url" or with "mimeType" and base64 "data", and perhaps "name"`)
	}
	m := in.Media
	m.Name, m.URL = cmp.Or(m.Name, in.Filename), cmp.Or(m.URL, in.FileURI)
	if typ == Audio && in.Format != "" {
		m.MIMEType = cmp.Or(m.MIMEType, "audio/"+in.Format)
	}
	if (m.URL == "") == (len(m.Data) == 0) {
		return m, errors.New(`must have either "url" or "data"`)
	}
	if inline, ok := strings.CutPrefix(m.URL, "data:"); ok {
		mimeType, encoded, _ := strings.Cut(inline, ";base64,")
		data, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil || len(data) == 0 {
			return m, errors.New("has a data URL that is not base64")
		}
		m.MIMEType, m.Data, m.URL = attachment.Type(m.MIMEType, mimeType), data, ""
	}
	if m.URL == "" && m.MIMEType == "" {
		return m, errors.New(`needs a "mimeType" for its data`)
	}
	if u, err := url.Parse(m.URL); m.URL != "" && (err != nil || u.Scheme == "" || u.Host == "") {
		return m, errors.New("needs a URL with a host; send a local file as data")
	}
	if typ != File {
		family := string(typ) + "/"
		m.MIMEType = cmp.Or(m.MIMEType, family+"*")
		if !strings.HasPrefix(m.MIMEType, family) {
			return m, fmt.Errorf("must have a MIME type that starts with %s", family)
		}
	}
	return m, nil
}
