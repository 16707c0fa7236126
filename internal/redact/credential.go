package redact

import (
	"path/filepath"
	"regexp"
)

var (
	credentialName = regexp.MustCompile(`(?i)auth(?:$|[^o]|oriz)|key|token|secret|passw|pwd|cookie|signature|credential|session|jwt`)
	harmlessName   = regexp.MustCompile(`(?i)^(?:accept|content-|cache-|if-|prefer|origin|referer|user-agent|x-requested-with)|` +
		`(?:version|language|locale|region|zone|format|fields|request-id|correlation-id|traceparent|url|host|endpoint)$`)
	tokenLike = regexp.MustCompile(`^(?i:bearer |basic |token )|^[\w+/=.~:-]{16,}$`)
)

// IsCredential guesses whether a header, a query parameter or an environment
// variable holds a credential: by its name, or else by a value that looks like
// a token. It leaves the likes of "Accept: application/json" alone.
func IsCredential(name, value string) bool {
	return NamesCredential(name) || !IsHarmless(name) && tokenLike.MatchString(value)
}

// IsProgramCredential is [IsCredential] for a program's setting. A long path
// looks like a token, but results about files need it.
func IsProgramCredential(name, value string) bool {
	return NamesCredential(name) || !filepath.IsAbs(value) && IsCredential(name, value)
}

// NamesCredential reports whether a name alone says that its value is secret.
func NamesCredential(name string) bool { return credentialName.MatchString(name) }

// IsHarmless reports whether a name alone says that its value is no secret.
func IsHarmless(name string) bool { return harmlessName.MatchString(name) && !NamesCredential(name) }
