package mcptool

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/tool"
)

// A Transport is a way to reach a server.
type Transport string

// The transports of MCP.
const (
	Stdio Transport = "stdio"
	HTTP  Transport = "http" // streamable HTTP
	SSE   Transport = "sse"  // the legacy HTTP with SSE
)

// DefaultStartTimeout leaves time for npx or uvx to download a server.
const DefaultStartTimeout = time.Minute

// Options say how to reach a server. Exactly one of Command and URL is needed.
type Options struct {
	// Command is a program to start, by its path or by a name on this
	// process's PATH. No shell reads it or Args.
	Command string
	Args    []string
	// Env is the program's environment. Of this process's own, it gets only
	// what running programs takes, such as PATH and HOME.
	Env map[string]string
	// Dir is the program's working directory. The default is this process's.
	Dir string

	URL string
	// Headers are sent with each request, and only to the origin of URL.
	Headers map[string]string

	// Transport is by default Stdio for a Command, and for a URL it is HTTP,
	// then SSE if the server does not take that.
	Transport Transport
	// Tools is an allow-list of the server's own names. Empty allows all.
	Tools []string
	// SkipMissing ignores the names in Tools that the server lacks, which are
	// otherwise an error.
	SkipMissing bool
	// Adjust, if set, may change the settings of each tool, such as its
	// Approval or Timeout. It is called again, from another goroutine, whenever
	// the tools are listed again.
	Adjust func(*tool.Tool)
	// Secrets are removed from results and errors, along with the credentials
	// recognised in Args, Env, URL and Headers.
	Secrets []string
	// StartTimeout bounds connecting and listing the tools. The default is
	// [DefaultStartTimeout].
	StartTimeout time.Duration
}

// An OptionError reports a setting that cannot be used.
type OptionError struct {
	Option  string // as freshet.yaml spells it
	Problem string // holds no credential
}

func (e *OptionError) Error() string { return e.Option + " " + e.Problem }

// Validate returns an [*OptionError] for what can be seen to be wrong without
// starting a program or using the network.
func (o *Options) Validate() error {
	switch {
	case (o.Command == "") == (o.URL == ""):
		return &OptionError{"command", "or url must be set, and not both"}
	case o.StartTimeout < 0:
		return &OptionError{"startTimeout", "must not be negative"}
	case o.Command != "":
		return o.validateCommand()
	}
	return o.validateURL()
}

func (o *Options) validateCommand() error {
	if o.Transport != "" && o.Transport != Stdio {
		return &OptionError{"transport", "must be stdio for a command"}
	}
	if len(o.Headers) > 0 {
		return &OptionError{"headers", "are for a url; give a command its credentials in env"}
	}
	for name, value := range o.Env {
		if name == "" || strings.Contains(name, "=") || strings.Contains(name+value, "\x00") {
			return &OptionError{"env", `has an empty name, a name with "=", or a NUL character`}
		}
	}
	return nil
}

func (o *Options) validateURL() error {
	if o.Transport != "" && o.Transport != HTTP && o.Transport != SSE {
		return &OptionError{"transport", "must be http or sse for a url"}
	}
	if len(o.Args) > 0 || len(o.Env) > 0 {
		return &OptionError{"url", "takes no args or env; they are for a command"}
	}
	if u, err := url.Parse(o.URL); err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return &OptionError{"url", "must be a valid URL that starts with http:// or https://"}
	}
	for name, value := range o.Headers {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.TrimSpace(value)) {
			return &OptionError{"headers", "has a name or a value with a character that HTTP forbids"}
		}
	}
	return nil
}

func (o *Options) clone() Options {
	c := *o
	c.Args, c.Env, c.Headers = slices.Clone(o.Args), maps.Clone(o.Env), maps.Clone(o.Headers)
	return c
}

// place says where the server is, without what a URL has beside host and path.
func (o *Options) place() string {
	if u, err := url.Parse(o.URL); err == nil && u.Host != "" {
		return u.Host + u.Path
	}
	return strings.Join(append([]string{o.Command}, o.Args...), " ")
}

// credentials returns Secrets and all else in the options that looks secret.
func (o *Options) credentials() []string {
	found := slices.Concat(o.Secrets, credentialsInURL(o.URL))
	for name, value := range o.Headers {
		value = strings.TrimSpace(value)
		if redact.IsCredential(name, value) {
			found = append(found, value)
		}
	}
	for name, value := range o.Env {
		found = append(found, credentialsInURL(value)...)
		if redact.IsProgramCredential(name, value) {
			found = append(found, value)
		}
	}
	for i, arg := range o.Args {
		name, value := "", arg // "--token abc", "--token=abc" or "Authorization: abc"
		if at := strings.IndexAny(arg, "=:"); at >= 0 {
			name, value = arg[:at], strings.TrimSpace(arg[at+1:])
		}
		if redact.NamesCredential(name) && !strings.Contains(name, "/") {
			found = append(found, value)
		}
		if i > 0 && isCredentialFlag(o.Args[i-1]) && !strings.HasPrefix(arg, "-") {
			found = append(found, arg)
		}
		found = slices.Concat(found, credentialsInURL(arg), credentialsInURL(value))
	}
	return found
}

func isCredentialFlag(arg string) bool {
	return strings.HasPrefix(arg, "-") && !strings.Contains(arg, "=") && redact.NamesCredential(arg)
}

func credentialsInURL(text string) (found []string) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" {
		return nil
	}
	if password, ok := u.User.Password(); ok {
		basic := http.Request{Header: http.Header{}}
		basic.SetBasicAuth(u.User.Username(), password)
		found = append(found, password, basic.Header.Get("Authorization"))
	}
	for name, values := range u.Query() {
		for _, value := range values {
			if redact.IsCredential(name, value) {
				found = append(found, value)
			}
		}
	}
	return found
}
