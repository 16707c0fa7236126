package httpx

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"syscall"
)

// Explain says in plain words why a request got no answer, or only part of
// one. It leaves out the URL, which may hold credentials.
func Explain(err error) string {
	reason, _ := diagnose(err)
	return reason
}

// Lasting reports whether err will recur until someone changes a setting, as
// with an unknown host or an untrusted certificate.
func Lasting(err error) bool {
	_, lasting := diagnose(err)
	return lasting
}

func diagnose(err error) (reason string, lasting bool) {
	for {
		wrapper, ok := errors.AsType[*url.Error](err)
		if !ok {
			break
		}
		err = wrapper.Err
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "proxyconnect" {
		reason, lasting = diagnose(op.Err)
		return "the proxy set by HTTPS_PROXY or HTTP_PROXY failed: " + reason, lasting
	}
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		if dns.IsNotFound {
			return "DNS knows no host " + dns.Name, true
		}
		return "the DNS lookup of " + dns.Name + " failed", false
	}
	if cert, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return "the server's TLS certificate was not accepted (" + cert.Err.Error() + ")", true
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok || errors.Is(err, http.ErrSchemeMismatch) {
		return "the server does not speak TLS (its URL may need http://)", true
	}
	if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		return "the connection timed out", false
	}
	switch {
	case errors.Is(err, context.Canceled):
		return "the request was cancelled", false
	// Windows has its own number for a refusal, which syscall does not name.
	case errors.Is(err, syscall.ECONNREFUSED), errors.Is(err, syscall.Errno(10061)):
		return "the connection was refused", false
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF),
		errors.Is(err, syscall.ECONNRESET), errors.Is(err, syscall.EPIPE):
		return "the connection was closed early", false
	case strings.Contains(err.Error(), "tls: "):
		return "TLS failed (" + err.Error() + ")", false
	}
	return err.Error(), false
}

// Display returns u as it may be shown: without user, password, query or
// fragment.
func Display(u *url.URL) string {
	return u.Scheme + "://" + u.Host + u.EscapedPath()
}
