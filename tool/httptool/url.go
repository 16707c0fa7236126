package httptool

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/freshet-run/freshet/internal/jsonobject"
	"github.com/freshet-run/freshet/internal/redact"
)

const userPrefix = "user."

var (
	placeholder = regexp.MustCompile(`\{[\pL\pN_$][\pL\pN_$.-]*\}`)
	urlParts    = regexp.MustCompile(`(?is)^(https?://[^/?#]+)([^?#]*)\??([^#]*)`)
	// unescaped matches an escape, which is kept, or a character that needs one.
	// With a single such character in the path, net/url would encode the path anew
	// and turn an argument's %2F into a slash.
	unescaped = regexp.MustCompile(`%[0-9a-fA-F]{2}|[^\w.~!$&'()*+,;=:@/?\[\]-]`)
)

// A template alternates between literal text and the names of placeholders. It
// starts and ends with text, which may be empty.
type template []string

// parseTemplate takes as placeholders the names in braces that start with prefix.
func parseTemplate(text, prefix string) template {
	var t template
	start := 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		if name := text[at[0]+1 : at[1]-1]; strings.HasPrefix(name, prefix) {
			t = append(t, text[start:at[0]], name)
			start = at[1]
		}
	}
	return append(t, text[start:])
}

func (t template) expand(fill func(name string) (string, error)) (string, error) {
	var text strings.Builder
	for i, piece := range t {
		if i%2 == 1 {
			var err error
			piece, err = fill(piece)
			if err != nil {
				return "", err
			}
		}
		text.WriteString(piece)
	}
	return text.String(), nil
}

func userField(user map[string]string, name string) (string, error) {
	if value := user[strings.TrimPrefix(name, userPrefix)]; value != "" {
		return value, nil
	}
	return "", fmt.Errorf("this tool needs the caller's %s, and the run has none", name)
}

// A urlTemplate is a tool's URL, taken apart once.
type urlTemplate struct {
	origin, host string
	path         template
	query        []template // one for each name=value
	fixed        []string   // the names in query, folded
	arguments    []string   // those that placeholders use
	secrets      []string
	public       string // the URL without secrets
}

// parseURL takes a tool's URL apart. Its errors are worded to follow the word
// "url", and never quote the URL, which may hold a credential.
func parseURL(raw string) (*urlTemplate, error) {
	parts := urlParts.FindStringSubmatch(strings.TrimSpace(raw))
	if parts == nil {
		return nil, errors.New("must start with http:// or https:// and a host")
	}
	if strings.ContainsAny(parts[1], "{}") {
		return nil, errors.New("may have placeholders in its path and query, but not in its host")
	}
	origin, err := url.Parse(parts[1])
	if err != nil || origin.Hostname() == "" {
		return nil, errors.New("has an invalid host, port or password")
	}
	if strings.ContainsAny(placeholder.ReplaceAllString(raw, ""), "{}") {
		return nil, errors.New("has a brace that is not part of a {name}; write a literal one as %7B or %7D")
	}
	u := &urlTemplate{origin: parts[1], host: origin.Host, public: origin.Scheme + "://" + origin.Host + parts[2] + "?"}
	if password, _ := origin.User.Password(); origin.User != nil {
		basic := base64.StdEncoding.EncodeToString([]byte(origin.User.Username() + ":" + password))
		if password == "" {
			password = origin.User.Username() // some APIs take their key as the user name
		}
		u.secrets = append(u.secrets, password, basic)
	}
	u.path = u.parsePart(parts[2])
	for pair := range strings.SplitSeq(parts[3], "&") {
		if err := u.addPair(pair); err != nil {
			return nil, err
		}
	}
	return u, nil
}

func (u *urlTemplate) addPair(pair string) error {
	if pair == "" {
		return nil
	}
	name, value, _ := strings.Cut(pair, "=")
	if placeholder.MatchString(name) {
		return errors.New("may have placeholders in the values of its query, but not in the names")
	}
	t := u.parsePart(pair)
	u.query = append(u.query, t)
	name, _, _ = strings.Cut(t[0], "=")
	name, _ = url.QueryUnescape(name) // parsePart left only valid escapes
	u.fixed = append(u.fixed, fold(name))
	if len(t) == 1 && redact.IsCredential(name, value) {
		plain, _ := url.QueryUnescape(value)
		u.secrets, pair = append(u.secrets, value, plain), name
	}
	u.public += "&" + pair
	return nil
}

func (u *urlTemplate) parsePart(text string) template {
	t := parseTemplate(text, "")
	for i, piece := range t {
		switch {
		case i%2 == 0:
			t[i] = unescaped.ReplaceAllStringFunc(piece, func(match string) string {
				if len(match) == 3 && match[0] == '%' {
					return match
				}
				return escape(match)
			})
		case !strings.HasPrefix(piece, userPrefix):
			u.arguments = append(u.arguments, piece)
		}
	}
	return t
}

// check finds the mistakes that would otherwise fail every call.
func (u *urlTemplate) check(declared schema, hasBody bool) error {
	for _, name := range u.arguments {
		if len(declared) > 0 && !declared.declares(name) {
			return fmt.Errorf("uses {%s}, which is not among the parameters", name)
		}
	}
	for name := range declared {
		if !hasBody && u.fixes(name) && !slices.Contains(u.arguments, name) {
			return fmt.Errorf("fixes %q in its query, which is also a parameter; write %[1]s={%[1]s} to let the model set it", name)
		}
	}
	return nil
}

// fixes reports whether a server might take an argument of that name for a
// parameter in the URL's query.
func (u *urlTemplate) fixes(name string) bool {
	return slices.ContainsFunc(u.fixed, func(fixed string) bool {
		name := fold(name)
		return strings.HasPrefix(name, fixed) || strings.HasPrefix(fixed, name)
	})
}

var alike = strings.NewReplacer(".", "_", " ", "_")

// fold maps the names that some web framework treats as one to the same text.
// The bracket at its end makes "a" a prefix of "a[b]", but not of "ab".
func fold(name string) string {
	name, _, _ = strings.Cut(name, "\x00")
	return alike.Replace(strings.ToLower(strings.TrimSuffix(strings.TrimSpace(name), "[]"))) + "["
}

// expand returns the URL of one call, with more at the end of its query.
func (u *urlTemplate) expand(args jsonobject.Object, user map[string]string, more string) (string, error) {
	lookup := func(name string) (string, error) {
		if strings.HasPrefix(name, userPrefix) {
			return userField(user, name)
		}
		texts := argumentTexts(args, name)
		if texts == nil {
			return "", fmt.Errorf("%s: is required", name)
		}
		return strings.Join(texts, ","), nil
	}
	path, err := u.path.expand(func(name string) (string, error) {
		value, err := lookup(name)
		if err == nil && !isSegment(value) {
			err = fmt.Errorf(`%s: is part of a URL's path, so it cannot be empty or hold "." or ".." as a step`, name)
		}
		return escape(value), err
	})
	if err != nil {
		return "", err
	}
	var pairs []string
	for _, t := range u.query {
		if t.isOneArgument() && argumentTexts(args, t[1]) == nil {
			continue // an optional argument that was left out
		}
		pair, err := t.expand(func(name string) (string, error) {
			value, err := lookup(name)
			return escape(value), err
		})
		if err != nil {
			return "", err
		}
		pairs = append(pairs, pair)
	}
	if more != "" {
		pairs = append(pairs, more)
	}
	if len(pairs) == 0 {
		return u.origin + path, nil
	}
	return u.origin + path + "?" + strings.Join(pairs, "&"), nil
}

// isOneArgument reports whether t is of the form name={argument}.
func (t template) isOneArgument() bool {
	return len(t) == 3 && strings.HasSuffix(t[0], "=") && t[2] == "" && !strings.HasPrefix(t[1], userPrefix)
}

// isSegment reports whether value, once escaped, stays in its place in a path,
// even behind a proxy that decodes the path and then resolves its dots.
func isSegment(value string) bool {
	steps := strings.FieldsFunc(value, func(r rune) bool { return r == '/' || r == '\\' || r == ';' })
	return len(steps) > 0 && !slices.Contains(steps, ".") && !slices.Contains(steps, "..")
}
