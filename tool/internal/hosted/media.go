package hosted

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/freshet-run/freshet/tool"
)

// A File is generated media, as Qiniu and OpenAI both list it.
type File struct {
	URL    string `json:"url"`
	Base64 string `json:"b64_json"`
}

// publish returns a URL for each file, saving those that came as bytes. The
// kind is "image" or "video".
func publish(host tool.Host, kind string, files []File) ([]string, error) {
	if len(files) == 0 {
		return nil, fmt.Errorf("the service finished, but returned no %s", kind)
	}
	urls := make([]string, len(files))
	for i, file := range files {
		// Bytes are preferred to an address, which may expire.
		if _, ok := webURL(file.URL); ok && file.Base64 == "" {
			urls[i] = file.URL
			continue
		}
		encoded := cmp.Or(file.Base64, file.URL)
		if strings.HasPrefix(encoded, "data:") {
			_, encoded, _ = strings.Cut(encoded, ",")
		}
		data, err := base64.StdEncoding.DecodeString(encoded)
		// The bytes decide the type, since a browser will be served them.
		mimeType := http.DetectContentType(data)
		if err != nil || !strings.HasPrefix(mimeType, kind+"/") {
			return nil, fmt.Errorf("the service returned neither an http address nor %s data in base64", kind)
		}
		urls[i], err = host.SaveMedia(mimeType, data)
		if err != nil {
			return nil, fmt.Errorf("the %s was generated, but could not be saved: %w", kind, err)
		}
	}
	return urls, nil
}
