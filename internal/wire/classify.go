package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"unicode"

	"github.com/freshet-run/freshet/internal/httpx"
	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/provider/catalog"
)

// maxQuoteBytes is how much of a provider's words an error repeats.
const maxQuoteBytes = 800

// Providers have no error codes in common, so errors are recognised by these phrases.
var (
	overflowSigns = []string{
		"context_length_exceeded", "exceed_context_size", "context size has been exceeded", "request_too_large",
		"prompt is too long", "prompt too long", "input is too long", "input token count", "range of input length",
		"maximum context length", "maximum prompt length", "maximum model length", "available context size",
		"exceeds the context", "exceed context limit", "context window exceed", "reduce the length of the messages",
		"greater than the context length", "context length of only", "context the overflows",
	}
	rateSigns  = []string{"rate_limit", "rate limit", "tokens per minute"}
	quotaSigns = []string{
		"insufficient_quota", "insufficient balance", "insufficient credits", "credit balance is too low",
		"billing_hard_limit", "billing_not_active", "billing_error", "arrearage", "exceeded_current_quota",
		"usage limit", "usage_limit", "spend limit", "spending limit", "spend cap", "spending cap", "budget has been exceeded",
		"budget_exceeded", "key limit exceeded",
	}
	// These limits last for hours or days, so no run can wait for them to pass.
	periodSigns = []string{"per day", "per-day", "perday", "per_day", "daily", "per month", "monthly", "weekly"}
	policySigns = []string{
		"content_filter", "content_policy", "content management policy", "data_inspection_failed", "invalid_prompt",
		"content exists risk", "requires moderation",
	}
	keySigns = []string{
		"api_key_invalid", "invalid_api_key", "authentication_error", "api key not valid", "incorrect api key",
	}
	modelSigns = []string{
		"model_not_found", "model_decommissioned", "invalid_model", "deploymentnotfound", "model not exist",
		"not a valid model", "has been deprecated", "has been retired", "no longer available",
	}
	// The model wrote something malformed, and another attempt may succeed.
	badOutputSigns = []string{"tool_use_failed", "output_parse_failed", "failed to parse tool call", "error parsing tool call"}
	// llama.cpp answers these with a 500, although no retry can succeed.
	lastingSigns = []string{"jinja", "not supported", "unsupported", "must alternate", "failed to parse messages", "failed to parse tools"}
	// An error inside a stream has no status, so only these show that the request is at fault.
	requestSigns = []string{"invalid_request", "invalid_argument", "invalid_parameter", "permission", "not_found"}
)

// classify turns a failure into an [llm.Error] that says what the caller can do about it.
func (m *model) classify(f *failure) error {
	if f.class != nil {
		return m.fail(*f.class, m.quote(f.message))
	}
	class := llm.Error{Status: f.status, RetryAfter: max(f.retryDelay, 0)}
	if wait, ok := httpx.RetryAfter(f.header); ok {
		class.RetryAfter = wait
	}
	status := cmp.Or(f.status, f.innerCode)
	rateLimited := status == http.StatusTooManyRequests || f.mentions(rateSigns...)
	limit, requested := f.tokenLimit()
	var fix string
	switch {
	case status/100 == 3:
		fix = "redirects are not followed, as they would carry the key; set the provider's baseURL to the final address"
	case status == http.StatusPaymentRequired || f.mentions(quotaSigns...):
		fix = "add credit to the account, or raise its spending limit"
	case status == http.StatusUnauthorized || f.mentions(keySigns...):
		fix = "check " + m.keyHint
	case rateLimited && f.mentions(periodSigns...) && limit == 0:
		fix = "this quota does not come back soon; wait for it, raise it, or set a fallback model"
	case rateLimited && limit > 0 && requested > limit:
		class.Overflow = true
		fix = "no wait makes room for so many tokens; lower maxContextTokens or maxOutputTokens, or raise the limit"
	case !rateLimited && (status == http.StatusRequestEntityTooLarge || f.mentions(overflowSigns...)):
		class.Overflow = true
		fix = "shorten the input, or lower maxContextTokens"
	case status < 500 && !rateLimited && f.mentions(policySigns...):
		class.Refused = true
	case status == http.StatusNotFound && f.mentions("support image input", "support input"): // as OpenRouter refuses an attachment
		class.Unexplained = true
	case status < 500 && f.mentions(modelSigns...) && f.mentions("model", "deployment"), isGone(status) && f.mentions("model") && !f.mentions("cannot post", "requested url"):
		fix = "the model is unknown, retired or closed to this key; " + m.modelHint()
	case isGone(status):
		fix = "check the model's name, and that " + httpx.Display(m.url) + " is right: a baseURL ends in the API's version, such as /v1, " +
			"and its server speaks the wire " + m.format.Name
		if m.format.Name == catalog.OpenAIResponses {
			fix += "; many have only openai-chat"
		}
	case f.mentions("--jinja"):
		fix = "start llama-server with --jinja to use tools"
	case f.mentions("/v1/responses"):
		fix = "set the provider's wire to openai-responses"
	case rateLimited:
		class.Retryable = true
		if requested == 0 {
			class.TokenLimit, class.Unexplained = limit, limit == 0 && f.mentions("token", "too large", "too long")
		}
	case f.mentions(badOutputSigns...):
		class.Retryable = true
	case status == 0:
		class.Retryable, class.Unexplained = !f.mentions(requestSigns...), true
	case status == http.StatusInternalServerError:
		class.Retryable, class.Unexplained = !f.mentions(lastingSigns...), true
	case status == http.StatusRequestTimeout || status == http.StatusConflict || status > 500 && status != http.StatusNotImplemented:
		class.Retryable = true
	default:
		class.Unexplained = status < 500
	}
	if advice := f.header.Get("X-Should-Retry"); fix == "" && (advice == "true" || advice == "false") {
		class.Retryable = advice == "true"
	}

	message := "the provider reported an error"
	if f.status != 0 {
		message = strings.TrimSpace(fmt.Sprintf("HTTP %d %s", f.status, http.StatusText(f.status)))
	}
	if f.message != "" {
		message += ": " + m.quote(f.message)
	}
	if fix != "" {
		message += " (" + fix + ")"
	}
	return m.fail(class, message)
}

func isGone(status int) bool { return status == http.StatusNotFound || status == http.StatusGone }

func (m *model) modelHint() string {
	current := cmp.Or(m.facts.Replacement, m.vendor.DefaultModel)
	if current == "" || current == m.origin.Model {
		return "use one that the provider lists"
	}
	return "use a current one, such as " + m.vendor.Name + "/" + current
}

func (m *model) fail(class llm.Error, message string) error {
	class.Message = m.origin.String() + ": " + redact.Text(message, m.secrets...)
	return &class
}

// quote makes a provider's words fit to show: one short line with no
// credentials and nothing that a terminal would obey.
func (m *model) quote(text string) string {
	text = redact.Text(text, m.secrets...) // before the cut, which could leave half a key
	if len(text) > maxQuoteBytes {
		text = strings.ToValidUTF8(text[:maxQuoteBytes], "") + "…"
	}
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(text, "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r)
	}), " ")
}
