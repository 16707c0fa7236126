package webhook

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"golang.org/x/net/http/httpguts"

	"github.com/freshet-run/freshet"
)

// Defaults for the [Options].
const (
	DefaultBatchSize     = 10
	DefaultBatchTimeout  = time.Second
	DefaultRetryAttempts = 3
	DefaultRetryDelay    = time.Second
)

// A Level is how much detail a webhook gets within its groups.
type Level string

// The levels.
const (
	// Minimal sends each message, and each call's arguments, in one piece.
	Minimal Level = "minimal"
	// Standard streams them, and joins neighbouring deltas in a batch.
	Standard Level = "standard"
	// Verbose sends every delta, and notices of retries and compaction.
	Verbose Level = "verbose"
)

// A Group is a family of events.
type Group string

// The groups.
const (
	Run   Group = "run"   // RUN_* and SUBAGENT_*
	Tools Group = "tools" // TOOL_CALL_*
	Text  Group = "text"  // TEXT_MESSAGE_* and typed fields
	Steps Group = "steps" // STEP_* and REASONING_*
	State Group = "state" // STATE_* and ACTIVITY_*
)

// Options configure a [Webhook].
type Options struct {
	// Bearer or Basic, but not both, sets the Authorization header.
	Bearer string
	Basic  *Basic
	// Headers go with every request. Their values count as credentials.
	Headers map[string]string
	// Secret signs each request as Standard Webhooks: "whsec_", then base64.
	Secret string

	// Level is Standard by default.
	Level Level
	// Events are Run, Tools and Text if nil.
	Events []Group

	// A batch leaves once it holds BatchSize events, BatchTimeout after its
	// first event, or when the run ends.
	BatchSize    int
	BatchTimeout time.Duration
	// RetryAttempts is how often a batch is sent again before its outbox is
	// parked. Negative means never. The waits double from RetryDelay.
	RetryAttempts int
	RetryDelay    time.Duration

	// HTTPClient sends the requests. It follows no redirect, and gives up on
	// a request after 15 seconds unless it has a Timeout of its own.
	HTTPClient *http.Client
	// Logger logs the deliveries that fail. The default is slog's.
	Logger *slog.Logger
	// HeartbeatTimeout is how long this process may be silent before others
	// take over its deliveries. Give it the runtime's value.
	HeartbeatTimeout time.Duration
	// Transient is for the webhook of an agent that no runtime lists, such as an inline agent.
	// No sweep finds its outboxes, so what it parks is not tried again.
	Transient bool
}

// Basic holds the credentials for HTTP basic authentication.
type Basic struct {
	Username, Password string
}

func (o Options) withDefaults() Options {
	o.Events = slices.Clone(o.Events)
	if o.Events == nil {
		o.Events = []Group{Run, Tools, Text}
	}
	o.Level = cmp.Or(o.Level, Standard)
	o.BatchSize = cmp.Or(o.BatchSize, DefaultBatchSize)
	o.BatchTimeout = cmp.Or(o.BatchTimeout, DefaultBatchTimeout)
	o.RetryAttempts = cmp.Or(o.RetryAttempts, DefaultRetryAttempts)
	o.RetryDelay = cmp.Or(o.RetryDelay, DefaultRetryDelay)
	o.HeartbeatTimeout = cmp.Or(o.HeartbeatTimeout, freshet.DefaultHeartbeatTimeout)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	return o
}

func invalid(setting, format string, args ...any) error {
	return &freshet.SettingError{Setting: setting, Problem: fmt.Sprintf(format, args...)}
}

func (o *Options) check() error {
	for _, group := range o.Events {
		if !slices.Contains([]Group{Run, Tools, Text, Steps, State}, group) {
			return invalid("events", "holds %q, but the groups are run, tools, text, steps and state", group)
		}
	}
	switch {
	case len(o.Events) == 0:
		return invalid("events", "is empty: choose from run, tools, text, steps and state")
	case !slices.Contains([]Level{Minimal, Standard, Verbose}, o.Level):
		return invalid("level", "is %q, but must be minimal, standard or verbose", o.Level)
	case o.BatchSize < 0:
		return invalid("batchSize", "must not be negative")
	case o.BatchTimeout < 0:
		return invalid("batchTimeout", "must not be negative")
	case o.RetryDelay < 0:
		return invalid("retryDelay", "must not be negative")
	case o.HeartbeatTimeout < 0:
		return invalid("heartbeatTimeout", "must not be negative")
	}
	return nil
}

// parseURL never quotes the URL, as any part of it may be a credential.
func parseURL(address string) (*url.URL, error) {
	address = strings.TrimSpace(address)
	if address == "" {
		return nil, invalid("url", "is missing")
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return nil, invalid("url", "must be an http:// or https:// URL, such as https://ops.example/agent-events")
	}
	if _, err := strconv.ParseUint(u.Port(), 10, 16); errors.Is(err, strconv.ErrRange) {
		return nil, invalid("url", "has a port above 65535")
	}
	return u, nil
}

// ownHeaders are those that the webhook or its transport sets.
var ownHeaders = []string{"Content-Type", "Content-Length", "Transfer-Encoding", "Host", "Webhook-Id", "Webhook-Timestamp", "Webhook-Signature"}

// credentials returns the headers that authenticate a request.
func (o *Options) credentials() (http.Header, error) {
	header := http.Header{}
	set := func(setting, name, value string) error {
		switch {
		case !httpguts.ValidHeaderFieldValue(value):
			return invalid(setting, "holds a line break or another character that a header cannot")
		case header.Get(name) != "":
			return invalid(setting, "sets the %s header a second time: use one kind of auth", name)
		}
		header.Set(name, value)
		return nil
	}
	var errs []error
	if token := strings.TrimSpace(o.Bearer); token != "" {
		errs = append(errs, set("auth.bearer", "Authorization", "Bearer "+token))
	} else if o.Bearer != "" {
		return nil, invalid("auth.bearer", "is empty")
	}
	switch basic := o.Basic; {
	case basic == nil:
	case basic.Username == "":
		return nil, invalid("auth.basic.username", "is missing")
	case strings.Contains(basic.Username, ":"):
		return nil, invalid("auth.basic.username", "must not hold a colon")
	case basic.Password == "":
		return nil, invalid("auth.basic.password", "is missing")
	default:
		pair := base64.StdEncoding.EncodeToString([]byte(basic.Username + ":" + basic.Password))
		errs = append(errs, set("auth.basic", "Authorization", "Basic "+pair))
	}
	for _, name := range slices.Sorted(maps.Keys(o.Headers)) {
		switch value := strings.TrimSpace(o.Headers[name]); {
		case !httpguts.ValidHeaderFieldName(name):
			return nil, invalid("auth.headers", "holds a name that no header can have; write each as Name: value")
		case slices.Contains(ownHeaders, http.CanonicalHeaderKey(name)):
			return nil, invalid("auth.headers."+name, "is set by Freshet")
		case value == "":
			return nil, invalid("auth.headers."+name, "is empty")
		default:
			errs = append(errs, set("auth.headers."+name, name, value))
		}
	}
	return header, cmp.Or(errs...)
}

// newSigner returns nil for no secret.
func newSigner(secret string) (*standardwebhooks.Webhook, error) {
	if secret == "" {
		return nil, nil
	}
	signer, err := standardwebhooks.NewWebhook(strings.TrimSpace(secret))
	if err != nil {
		return nil, invalid("secret", `must be "whsec_" and then base64; make one with: echo "whsec_$(openssl rand -base64 32)"`)
	}
	return signer, nil
}
