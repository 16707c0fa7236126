package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/tool/httptool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

// An Error is a mistake in the configuration: in the file, a flag or the
// environment. Any other error of this package is a store or an MCP server
// that would not open.
type Error struct {
	File string // empty if no file is at fault
	Line int    // zero if no one line is
	// Err names the key, the problem and, where there is one, the fix. It holds
	// no credential.
	Err error
}

func (e *Error) Error() string {
	switch {
	case e.File == "":
		return e.Err.Error()
	case e.Line == 0:
		return fmt.Sprintf("%s: %v", e.File, e.Err)
	}
	return fmt.Sprintf("%s:%d: %v", e.File, e.Line, e.Err)
}

func (e *Error) Unwrap() error { return e.Err }

// errorf reports a problem with n, under its path.
func (n *node) errorf(format string, args ...any) error {
	return n.errorAt(n.line, format, args...)
}

func (n *node) errorAt(line int, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if path := n.path(); path != "" {
		err = fmt.Errorf("%s: %w", path, err)
	}
	return &Error{File: n.file, Line: line, Err: err}
}

// locate gives an error about one of n's settings the file and line of that
// setting. It returns other errors as they are.
func (n *node) locate(err error) error {
	if e, ok := errors.AsType[*freshet.SettingError](err); ok {
		return n.errorIn(e.Setting, e.Problem)
	}
	if e, ok := errors.AsType[*httptool.OptionError](err); ok {
		return n.errorIn(e.Option, e.Problem)
	}
	if e, ok := errors.AsType[*mcptool.OptionError](err); ok {
		return n.errorIn(e.Option, e.Problem)
	}
	return err
}

// errorIn reports a problem with a setting such as "auth.bearer", which n may lack.
func (n *node) errorIn(setting, problem string) error {
	if written := n.get(strings.Split(setting, ".")...); written != nil {
		return written.errorf("%s", problem)
	}
	return n.errorf("%s %s", setting, problem)
}

var (
	// afterName matches what follows a name in a mistake such as {apiKey:sk-1}, or
	// in a URL that was written in place of a name. That may be a credential.
	afterName = regexp.MustCompile(`(?s)([:=@?]|(?i:bearer|basic) ).+`)
	keyLike   = regexp.MustCompile(`\b(?:sk|gsk|xai|whsec)[-_][\w-]+|[\w-]*[A-Za-z0-9]{24}[\w-]*`)
)

// redactName returns a name that Freshet does not know in a form that is safe to
// print, since it may be a credential in the wrong place.
func redactName(name string) string {
	name = keyLike.ReplaceAllString(afterName.ReplaceAllString(name, "$1…"), "…")
	return fmt.Sprintf("%.64s", name)
}

// unknown returns the error for a name that is not among those known. The error
// quotes shown, which is the name as the file has it, such as ${NAME}.
func unknown(what, name, shown string, known []string) error {
	if len(known) == 0 {
		return fmt.Errorf("unknown %s %q; the file defines none", what, redactName(shown))
	}
	nearest := slices.MinFunc(known, func(a, b string) int { return distance(name, a) - distance(name, b) })
	if distance(name, nearest) <= max(2, len(nearest)/3) {
		return fmt.Errorf("unknown %s %q; did you mean %q?", what, redactName(shown), nearest)
	}
	return fmt.Errorf("unknown %s %q; the nearest is %q, of: %s", what, redactName(shown), nearest, strings.Join(known, ", "))
}

var separators = strings.NewReplacer("_", "", "-", "", " ", "")

// distance measures how different two names are. It counts max_steps as equal to
// maxSteps, and systemPrompt as close to system.
func distance(name, known string) int {
	fold := func(s string) string { return separators.Replace(strings.ToLower(fmt.Sprintf("%.64s", s))) }
	name, known = fold(name), fold(known)
	edits := levenshtein.Distance(name, known, nil)
	if len(name) > 2 && (strings.HasPrefix(name, known) || strings.HasSuffix(known, name)) {
		return min(edits, 2)
	}
	return edits
}
