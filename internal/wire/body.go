package wire

import (
	"bytes"
	"io"
	"net/http"
	"sync"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// setBody gives a request v as its JSON body, with extra as a merge patch if there
// is one. sizeHint is how many bytes to reserve. The caller must call release once
// the response has begun, after which the request cannot be sent again.
func setBody(request *http.Request, v any, extra jsontext.Value, sizeHint int) (release func(), err error) {
	b := &body{buffer: jsonx.NewBuffer(), users: 1}
	jsonx.Grow(b.buffer, sizeHint)
	err = json.MarshalWrite(b.buffer, v, jsonx.Lenient)
	if err == nil && len(extra) > 0 {
		err = mergePatch(b.buffer, extra)
	}
	if err != nil {
		b.release()
		return nil, err
	}
	request.ContentLength = int64(b.buffer.Len())
	request.GetBody = b.open
	request.Body, err = request.GetBody()
	return b.release, err
}

func mergePatch(buffer *bytes.Buffer, patch jsontext.Value) error {
	merged, err := jsonpatch.MergePatch(buffer.Bytes(), patch)
	buffer.Reset()
	buffer.Write(merged)
	return err
}

// A body recycles its buffer as soon as it has been sent. Otherwise the whole
// conversation would stay in memory while the reply streams, because net/http
// keeps a request until its response ends.
type body struct {
	mu     sync.Mutex
	buffer *bytes.Buffer
	users  int // the open readers, and setBody's caller until it calls release
}

func (b *body) open() (io.ReadCloser, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.users == 0 {
		return nil, http.ErrBodyReadAfterClose
	}
	b.users++
	return &bodyReader{body: b, unread: b.buffer.Bytes()}, nil
}

func (b *body) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.users--
	if b.users == 0 {
		jsonx.Recycle(b.buffer)
		b.buffer = nil
	}
}

// A bodyReader reads a body once. It has a lock because HTTP/2 may close it during a read.
type bodyReader struct {
	mu     sync.Mutex
	body   *body // nil once closed
	unread []byte
}

func (r *bodyReader) Read(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.body == nil:
		return 0, http.ErrBodyReadAfterClose
	case len(r.unread) == 0:
		return 0, io.EOF
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

func (r *bodyReader) Close() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.body != nil {
		r.body.release()
		r.body, r.unread = nil, nil
	}
	return nil
}
