package config

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/freshet-run/freshet/webhook"
)

type webhookSpec struct {
	URL           string          `key:"url,required" doc:"Where the batches are posted."`
	Auth          webhookAuthSpec `key:"auth" doc:"The credentials that the receiver asks for."`
	Secret        string          `key:"secret" doc:"Signs each request as Standard Webhooks: whsec_, then base64."`
	Level         webhook.Level   `key:"level" enum:"minimal standard verbose" doc:"Whole messages (minimal), joined deltas (standard, the default), or every delta and notice."`
	Events        []webhook.Group `key:"events" enum:"run tools text steps state" doc:"The groups of events to send. Default run, tools and text."`
	BatchSize     int             `key:"batchSize" min:"1" doc:"A batch leaves once it has this many events. Default 10."`
	BatchTimeout  time.Duration   `key:"batchTimeout" doc:"A batch leaves this long after its first event. Default 1s."`
	RetryAttempts *int            `key:"retryAttempts" min:"0" doc:"How often a batch is sent again before it is parked. Default 3."`
	RetryDelay    time.Duration   `key:"retryDelay" doc:"The first wait before a retry; the waits double. Default 1s."`
}

type webhookAuthSpec struct {
	Bearer  string        `key:"bearer" doc:"A token for the Authorization header."`
	Basic   *basicSpec    `key:"basic" doc:"HTTP basic authentication."`
	Headers named[string] `key:"headers" doc:"Headers to send with each request."`
}

type basicSpec struct {
	Username string `key:"username,required"`
	Password string `key:"password,required"`
}

type webhookPlan struct {
	// hook is nil if the agent has no webhook. Each call makes a new one, since
	// a closed webhook cannot be used again.
	hook     func() *webhook.Webhook
	unusable error
}

// HasWebhook reports whether there is such an agent, and it has a webhook.
func (c *Config) HasWebhook(agent string) bool { return c.agents.byName()[agent].webhook.hook != nil }

// Webhook returns a new webhook with an agent's settings. It needs no model's API key.
func (c *Config) Webhook(agent string) (*webhook.Webhook, error) {
	plans, err := pick(c, "agent", c.agents, []string{agent})
	if err != nil {
		return nil, err
	}
	switch plan := plans[0].webhook; {
	case plan.hook == nil:
		return nil, c.fileError(fmt.Errorf("agent %s has no webhook", agent))
	case plan.unusable != nil:
		return nil, plan.unusable
	default:
		return plan.hook(), nil
	}
}

func (b *builder) planWebhook(spec *webhookSpec, n *node) (webhookPlan, error) {
	if spec == nil {
		return webhookPlan{}, nil
	}
	// Elsewhere an empty key counts as left out. Here it would turn off security.
	for _, credential := range []*node{n.get("auth", "bearer"), n.get("auth", "basic"), n.get("secret")} {
		if credential.isBlank() {
			return webhookPlan{}, credential.errorf("is empty; give it a value, or remove it")
		}
	}
	opts := webhook.Options{
		Bearer: spec.Auth.Bearer, Secret: spec.Secret, Headers: map[string]string{},
		Level: spec.Level, Events: spec.Events, BatchSize: spec.BatchSize, BatchTimeout: spec.BatchTimeout,
		RetryAttempts: retries(spec.RetryAttempts), RetryDelay: spec.RetryDelay,
		Logger: b.Logger, HeartbeatTimeout: b.file.Server.HeartbeatTimeout, Transient: b.host != nil,
	}
	if n.get("events").unset() != nil {
		opts.Events = nil
	}
	if basic, n := spec.Auth.Basic, n.get("auth", "basic"); basic != nil {
		opts.Basic = &webhook.Basic{
			Username: n.get("username").orPlaceholder(basic.Username, "unset"),
			Password: n.get("password").orPlaceholder(basic.Password, "unset"),
		}
	}
	for _, header := range spec.Auth.Headers {
		opts.Headers[header.name] = header.node.orPlaceholder(header.value, "unset")
	}
	url := n.get("url").orPlaceholder(spec.URL, placeholderURL)
	_, err := webhook.New(url, &opts)
	return webhookPlan{unusable: n.unset(), hook: func() *webhook.Webhook {
		hook, _ := webhook.New(url, &opts) // checked above
		return hook
	}}, n.locate(err)
}

// retries converts a count in the file to the Go options' form, in which 0 means
// the default and -1 means none.
func retries(count *int) int {
	if count == nil {
		return 0
	}
	return cmp.Or(*count, -1)
}

// isBlank reports whether n is there, but with nothing written after its key.
func (n *node) isBlank() bool {
	return n != nil && (n.kind == nullKind || n.isScalar() && strings.TrimSpace(n.text) == "")
}
