package httptool

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/redact"
)

// maxErrorBytes is enough for any API's error, and spares the model most of a
// proxy's error page.
const maxErrorBytes = 8 << 10

// lostBytesNote comes before the body, where no cut removes it.
const lostBytesNote = "[Some bytes of the response are not UTF-8, and are shown as \uFFFD.]\n"

var binaryType = regexp.MustCompile(`^(?:image|audio|video|font)/|^application/(?:pdf|zip|gzip|x-protobuf)`)

// A response is what a call read of the server's answer.
type response struct {
	*http.Response
	body []byte
	// margin is how much of the body's end to discard after redaction, since
	// reading may have stopped in the middle of a secret. It is zero if the
	// body is whole.
	margin int
}

// read takes limit bytes of the body, and a margin that can hold any secret in its
// longest escaped form.
func read(resp *http.Response, limit int, secrets []string) (response, error) {
	margin := utf8.UTFMax
	for _, secret := range secrets {
		margin = max(margin, len(`\u0000`)*len(secret))
	}
	body, err := io.ReadAll(io.LimitReader(resp.Body, int64(limit+margin)))
	if len(body) < limit+margin {
		margin = 0
	}
	return response{resp, body, margin}, err
}

// result returns the text for the model, within limit even with the note of a cut.
func (r response) result(limit int, secrets []string) (string, error) {
	succeeded := r.StatusCode/100 == 2
	text, err := r.text()
	switch {
	case err != nil:
		return "", errors.New(redact.Text(r.status()+": "+err.Error(), secrets...))
	case text == "" && succeeded:
		return r.status(), nil
	case text == "":
		return "", errors.New(r.status())
	case succeeded:
		return r.fit(redact.Text(text, secrets...), limit), nil
	}
	return "", errors.New(r.fit(r.status()+": "+redact.Text(text, secrets...), min(limit, maxErrorBytes)))
}

func (r response) status() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.StatusCode, http.StatusText(r.StatusCode)))
}

func (r response) text() (string, error) {
	body, contentType := r.body, r.Header.Get("Content-Type")
	if r.margin > 0 {
		body = wholeRunes(body)
	}
	text, err := charset.Decode(body, contentType)
	switch {
	case err == nil:
		return string(text), nil
	case bytes.IndexByte(text, 0) >= 0 || binaryType.MatchString(contentType):
		return "", fmt.Errorf("the response is binary data (Content-Type %.100q), which cannot be read as text", contentType)
	}
	// The call has had its effect, so a few bad bytes must not turn it into a failure.
	return lostBytesNote + string(text), nil
}

func (r response) fit(text string, limit int) string {
	if r.margin == 0 && len(text) <= limit {
		return text
	}
	note := "\n[The response was cut here.]"
	if r.ContentLength > 0 {
		note = fmt.Sprintf("\n[The response was cut here; it has %d bytes in all.]", r.ContentLength)
	}
	keep := max(0, min(len(text)-r.margin, limit-len(note)))
	return string(wholeRunes([]byte(text[:keep]))) + note
}

// wholeRunes drops a character that a cut left incomplete.
func wholeRunes(text []byte) []byte {
	for i := len(text) - 1; i >= max(0, len(text)-utf8.UTFMax); i-- {
		if utf8.RuneStart(text[i]) && !utf8.FullRune(text[i:]) {
			return text[:i]
		}
	}
	return text
}
