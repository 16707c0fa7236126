// Package redact removes credentials from text that is about to be shown or
// stored.
package redact

import (
	"cmp"
	"net/url"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// Mark stands where a credential was.
const Mark = "[redacted]"

// minLength keeps placeholders such as "x" or "none" from being removed from ordinary words.
const minLength = 6

// Text replaces each secret in text, whether plain, URL-escaped or
// JSON-escaped. Of a header value such as "Bearer abc" it also finds the token
// alone.
func Text(text string, secrets ...string) string {
	var forms []string
	for _, secret := range secrets {
		token := secret[strings.LastIndexByte(secret, ' ')+1:]
		for _, s := range []string{secret, token} {
			if len(s) >= minLength {
				quoted := jsonx.AppendString(nil, s)
				forms = append(forms, s, url.QueryEscape(s), url.PathEscape(s), string(quoted[1:len(quoted)-1]))
			}
		}
	}
	// Longest first, or a secret that contains another would be left in part.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	for _, form := range slices.Compact(forms) {
		text = strings.ReplaceAll(text, form, Mark)
	}
	return text
}

// CauseMark is written in a notice before a provider's own words. Those may name hosts,
// accounts or hidden data, so end users get a notice only up to the mark.
const CauseMark = ". The provider said: "
