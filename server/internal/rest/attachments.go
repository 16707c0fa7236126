package rest

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/freshet-run/freshet/internal/attachment"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server/internal/front"
)

// maxAttachments bounds the files of one plain run. Limits.MaxBodyBytes bounds their size.
const maxAttachments = 100

// checkAttachments refuses files that do not say where their content is.
func checkAttachments(files []llm.Media) error {
	if len(files) > maxAttachments {
		return front.Problemf(http.StatusRequestEntityTooLarge, "the request has more than %d attachments", maxAttachments)
	}
	for i, file := range files {
		if fault := sourceFault(file); fault != "" {
			return front.Problemf(http.StatusBadRequest, "/attachments/%d %s", i, fault)
		}
	}
	return nil
}

// sourceFault says what is wrong with a file's source, or returns "".
func sourceFault(file llm.Media) string {
	sources := 0
	for _, size := range []int{len(file.Data), len(file.URL), len(file.FileID)} {
		if size > 0 {
			sources++
		}
	}
	switch {
	case sources != 1:
		return `must have exactly one of "data", "url" and "fileId", and it may not be empty`
	case strings.HasPrefix(file.URL, "data:"):
		if len(attachment.Inline(file).Data) == 0 {
			return "has a data URL that is empty or malformed"
		}
	case file.URL != "":
		if address, err := url.Parse(file.URL); err != nil || address.Scheme == "" || address.Host == "" {
			return `needs a URL with a host; send a local file as "data"`
		}
	}
	return ""
}
