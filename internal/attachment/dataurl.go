package attachment

import (
	"cmp"
	"encoding/base64"
	"io"
	"math"
	"net/url"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

// Inline returns media with the content and type of its data: URL in place of
// that URL. Other media, and a malformed URL, it returns unchanged.
func Inline(media llm.Media) llm.Media { return inline(media, math.MaxInt64) }

// inline decodes at most limit bytes of base64.
func inline(media llm.Media, limit int64) llm.Media {
	rest, ok := strings.CutPrefix(media.URL, "data:")
	if !ok {
		return media
	}
	header, encoded, _ := strings.Cut(rest, ",")
	mimeType, isBase64 := strings.CutSuffix(header, ";base64")
	var data []byte
	var err error
	if isBase64 {
		decoder := base64.NewDecoder(base64.RawStdEncoding, strings.NewReader(strings.TrimRight(encoded, "=\r\n")))
		data, err = io.ReadAll(io.LimitReader(decoder, limit))
	} else {
		encoded, err = url.PathUnescape(encoded)
		data = []byte(encoded)
	}
	if err != nil || len(data) == 0 {
		return media
	}
	if strings.HasPrefix(mimeType, ";") {
		mimeType = "text/plain" + mimeType // as RFC 2397 reads "data:;charset=…"
	}
	return llm.Media{Name: media.Name, MIMEType: Type(mimeType, media.MIMEType), Data: data}
}

// Type chooses between two types that were given for one file. The first counts,
// unless it is empty or only the second names a charset.
func Type(first, second string) string {
	if strings.Contains(second, "charset=") && !strings.Contains(first, "charset=") {
		return second
	}
	return cmp.Or(first, second)
}
