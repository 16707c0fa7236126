// Package attachment decides what an attached file is, and reads those that are text.
package attachment

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/llm"
)

// Text returns a file that is text as a model should read it, with its name.
func Text(media *llm.Media) (text string, ok bool) {
	mimeType, _, _ := strings.Cut(strings.ToLower(media.MIMEType), ";")
	if len(media.Data) == 0 || !isText(mimeType) {
		return "", false
	}
	return fmt.Sprintf("<document name=%q>\n%s\n</document>", cmp.Or(media.Name, "attachment"), media.Data), true
}

func isText(mimeType string) bool {
	return strings.HasPrefix(mimeType, "text/") ||
		slices.ContainsFunc([]string{"json", "xml", "yaml", "toml", "javascript", "sql"}, func(suffix string) bool {
			return strings.HasSuffix(mimeType, suffix)
		})
}
