package webhook

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/freshet-run/freshet/internal/httpx"
)

// An Outcome says whether a request succeeded, or how it failed.
type Outcome string

// The outcomes.
const (
	Accepted     Outcome = "accepted"     // any 2xx status
	DNSFailed    Outcome = "dns"          // the host's name was not resolved
	TLSFailed    Outcome = "tls"          // the handshake failed, or the certificate is not trusted
	Refused      Outcome = "refused"      // nothing listens on the port
	TimedOut     Outcome = "timeout"      // no connection, or no answer, in time
	Unreachable  Outcome = "network"      // any other failure before an answer
	Unauthorized Outcome = "unauthorized" // 401 or 403
	BadStatus    Outcome = "status"       // any other status, redirects too
)

// An answer is the result of one request.
type answer struct {
	outcome    Outcome
	status     int
	detail     string // may name the host, so it is logged but never stored
	permanent  bool   // trying again soon cannot help
	retryAfter time.Duration
	paused     bool // no request was made, because an earlier Retry-After still holds
}

func (a answer) ok() bool { return a.outcome == Accepted }

// reason describes a failure without naming the host, so anyone who may see the run may read
// it.
func (a answer) reason() string {
	if a.status != 0 {
		return fmt.Sprint("HTTP ", a.status)
	}
	return string(a.outcome)
}

func answered(resp *http.Response) answer {
	status := resp.StatusCode
	a := answer{outcome: BadStatus, status: status, detail: strings.TrimSpace(fmt.Sprint("the receiver answered ", status, " ", http.StatusText(status)))}
	switch {
	case status/100 == 2:
		a.outcome = Accepted
	case status/100 == 3:
		a.permanent, a.detail = true, a.detail+"; redirects are not followed, so set url to the final address"
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		a.outcome, a.permanent, a.detail = Unauthorized, true, a.detail+"; check auth and secret"
	case status >= 500, status == http.StatusRequestTimeout, status == http.StatusTooEarly, status == http.StatusTooManyRequests:
		a.retryAfter, _ = httpx.RetryAfter(resp.Header)
		a.retryAfter = min(a.retryAfter, maxParkedWait)
	default:
		a.permanent = true
	}
	return a
}

// outcomeOf classifies a failure by httpx's description of it, so that the two always agree.
func outcomeOf(err error) Outcome {
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		return DNSFailed
	}
	switch words := httpx.Explain(err); {
	case strings.Contains(words, "TLS"):
		return TLSFailed
	case strings.HasSuffix(words, "timed out"):
		return TimedOut
	case strings.HasSuffix(words, "refused"):
		return Refused
	}
	return Unreachable
}
