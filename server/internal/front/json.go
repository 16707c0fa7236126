package front

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"net/http"
	"os"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/jsonx"
)

// ErrNoBody is what [Request.ReadJSON] returns for an empty body.
var ErrNoBody = Problemf(http.StatusBadRequest, "the request has no body; send a JSON object")

// ReadJSON decodes the request's body into v.
func (r *Request) ReadJSON(v any, opts ...json.Options) error {
	buf := jsonx.NewBuffer()
	defer jsonx.Recycle(buf)
	err := r.readBody(buf)
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return Problemf(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", tooLarge.Limit)
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return Problemf(http.StatusRequestTimeout, "the request's body took too long to arrive")
	}
	if err != nil {
		return Problemf(http.StatusBadRequest, "the request's body was cut off or malformed")
	}
	body, err := charset.Decode(buf.Bytes(), r.Header.Get("Content-Type"))
	if err != nil {
		return Problemf(http.StatusBadRequest, "the body is %v; send UTF-8, or name the charset in Content-Type", err)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return ErrNoBody
	}
	if err := checkShape(body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, v, append(opts, jsonx.Lenient)...); err != nil {
		return Problemf(http.StatusBadRequest, "%v", jsonx.Explain("this request", body, err))
	}
	return nil
}

// readBody reads the body into buf. It grows buf to the announced size only once an
// eighth of that has arrived, because a caller can announce any size at no cost.
func (r *Request) readBody(buf *bytes.Buffer) error {
	limit := r.front.Limits.MaxBodyBytes
	if r.ContentLength > limit {
		return &http.MaxBytesError{Limit: limit}
	}
	body := http.MaxBytesReader(r.Writer, r.Body, limit)
	if _, err := buf.ReadFrom(io.LimitReader(body, r.ContentLength/8)); err != nil {
		return err
	}
	jsonx.Grow(buf, max(min(int(r.ContentLength)-buf.Len(), 8*buf.Len()), 0)+bytes.MinRead)
	_, err := buf.ReadFrom(body)
	return err
}

// Limits on the shape of a body. An empty object takes three bytes to send and
// hundreds to hold, so its size alone does not bound what it costs.
const (
	maxDepth      = 128
	maxContainers = 1_000_000
)

// checkShape refuses JSON that is nested too deep or holds too many objects and
// arrays. It leaves malformed JSON for the decoder to report.
func checkShape(body []byte) error {
	for depth, containers, i := 0, 0, 0; i < len(body); i++ {
		switch body[i] {
		case '"':
			i = closingQuote(body, i)
		case '}', ']':
			depth--
		case '{', '[':
			depth++
			containers++
			if depth > maxDepth {
				return Problemf(http.StatusRequestEntityTooLarge, "the body is nested more than %d deep", maxDepth)
			}
			if containers > maxContainers {
				return Problemf(http.StatusRequestEntityTooLarge, "the body has more than %d objects and arrays", maxContainers)
			}
		}
	}
	return nil
}

// closingQuote returns where the string that opens at i ends.
func closingQuote(body []byte, i int) int {
	for {
		next := bytes.IndexByte(body[i+1:], '"')
		if next < 0 {
			return len(body)
		}
		i += next + 1
		escaped := false
		for j := i - 1; body[j] == '\\'; j-- {
			escaped = !escaped
		}
		if !escaped {
			return i
		}
	}
}

// WriteJSON answers with v.
func (r *Request) WriteJSON(status int, v any) error {
	data, err := jsonx.Marshal(v)
	if err != nil {
		return err
	}
	header := r.Writer.Header()
	header.Set("Content-Type", cmp.Or(header.Get("Content-Type"), "application/json"))
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Cache-Control", "no-store")
	r.limitWriting(len(data))
	r.Writer.WriteHeader(status)
	_, _ = r.Writer.Write(append(data, '\n')) // a client that has gone cannot be told
	return nil
}

// Answer answers with v and status 200, unless there is an error, which it returns.
func (r *Request) Answer(v any, err error) error {
	if err != nil {
		return err
	}
	return r.WriteJSON(http.StatusOK, v)
}

// WriteFile answers with a file, or the range of it that was asked for. The file may do
// in a browser only what the content security policy allows.
func (r *Request) WriteFile(mimeType, policy string, data []byte) {
	header := r.Writer.Header()
	header.Set("Content-Type", mimeType)
	header.Set("Content-Security-Policy", policy)
	header.Set("X-Content-Type-Options", "nosniff")
	r.limitWriting(len(data))
	http.ServeContent(r.Writer, r.Request, "", time.Time{}, bytes.NewReader(data))
}

// limitWriting drops a client that is too slow to read an answer of that size.
func (r *Request) limitWriting(size int) {
	const slowestBytesPerSecond = 32 << 10
	timeout := writeTimeout + time.Duration(size/slowestBytesPerSecond)*time.Second
	_ = http.NewResponseController(r.Writer).SetWriteDeadline(time.Now().Add(timeout)) // not every ResponseWriter has one
}
