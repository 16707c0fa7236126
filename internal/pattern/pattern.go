// Package pattern compiles the regular expressions of schemas and signatures,
// which people write for JavaScript.
package pattern

import (
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// timeout bounds a match that needs backtracking.
const timeout = 250 * time.Millisecond

// A Pattern is safe for concurrent use. A match that runs out of time counts as failed.
type Pattern interface {
	MatchString(string) bool
	String() string
}

// Compile prefers Go's engine, which takes linear time, but lacks lookaround
// and backreferences.
func Compile(text string) (Pattern, error) {
	if linear, err := regexp.Compile(text); err == nil {
		return linear, nil
	}
	re, err := regexp2.Compile(text, regexp2.RE2)
	if err != nil {
		re, err = regexp2.Compile(text, regexp2.ECMAScript|regexp2.Unicode)
	}
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = timeout
	return backtracking{re}, nil
}

type backtracking struct{ *regexp2.Regexp }

func (b backtracking) MatchString(s string) bool {
	matched, err := b.Regexp.MatchString(s)
	return matched && err == nil
}
