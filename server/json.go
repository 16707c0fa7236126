package server

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/jsonx"
)

var errNoBody = problemf(http.StatusBadRequest, "the request has no body; send a JSON object")

// readJSON decodes a request's body into v.
func (s *server) readJSON(w http.ResponseWriter, r *request, v any, opts ...json.Options) error {
	tooLarge := func() error {
		return problemf(http.StatusRequestEntityTooLarge, "the request is larger than %d bytes", s.opts.Limits.MaxBodyBytes)
	}
	if r.ContentLength > s.opts.Limits.MaxBodyBytes {
		return tooLarge()
	}
	buf := jsonx.NewBuffer()
	defer jsonx.Recycle(buf)
	if err := readAll(buf, http.MaxBytesReader(w, r.Body, s.opts.Limits.MaxBodyBytes), r.ContentLength); err != nil {
		if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
			return tooLarge()
		}
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return problemf(http.StatusRequestTimeout, "the request's body took too long to arrive")
		}
		return problemf(http.StatusBadRequest, "the request's body was cut off or malformed")
	}
	body, err := charset.Decode(buf.Bytes(), r.Header.Get("Content-Type"))
	if err != nil {
		return problemf(http.StatusBadRequest, "the body is %v; send UTF-8, or name the charset in Content-Type", err)
	}
	if len(bytes.TrimSpace(body)) == 0 {
		return errNoBody
	}
	if err := checkShape(body); err != nil {
		return err
	}
	if err := json.Unmarshal(body, v, append(opts, jsonx.Lenient)...); err != nil {
		return problemf(http.StatusBadRequest, "%v", jsonx.Explain("this request", body, err))
	}
	return nil
}

// readAll makes room for the size that was announced, if any, but only once an
// eighth of it has come: announcing costs a caller nothing.
func readAll(buf *bytes.Buffer, body io.Reader, announced int64) error {
	if _, err := buf.ReadFrom(io.LimitReader(body, announced/8)); err != nil {
		return err
	}
	jsonx.Grow(buf, max(min(int(announced)-buf.Len(), 8*buf.Len()), 0)+bytes.MinRead)
	_, err := buf.ReadFrom(body)
	return err
}

func writeJSON(w http.ResponseWriter, status int, v any) error {
	data, err := jsonx.Marshal(v)
	if err != nil {
		return err
	}
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", "application/json")
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	limitWriting(w, len(data))
	w.WriteHeader(status)
	_, _ = w.Write(append(data, '\n')) // a client that has gone cannot be told
	return nil
}

// limitWriting drops a client that does not read an answer of that size.
func limitWriting(w http.ResponseWriter, size int) {
	const slowestBytesPerSecond = 32 << 10
	patience := writePatience + time.Duration(size/slowestBytesPerSecond)*time.Second
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(patience)) // not every ResponseWriter has one
}

// pageLimit reads ?limit=.
func pageLimit(r *request) (int, error) {
	const usual, most = 50, 1000
	text := r.URL.Query().Get("limit")
	if text == "" {
		return usual, nil
	}
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > most {
		return 0, problemf(http.StatusBadRequest, "limit must be a number from 1 to %d", most)
	}
	return limit, nil
}
