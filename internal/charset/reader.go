package charset

import (
	"bufio"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader is [Decode] for a stream that declares no charset. It yields each
// line as it arrives, and fails before the first line that is not text. name is
// what the error calls the stream.
func NewReader(r io.Reader, name string) io.Reader {
	return &reader{name: name, lines: bufio.NewReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))}
}

type reader struct {
	name   string
	lines  *bufio.Reader
	number int    // of the latest line
	unread []byte // of the latest line
	err    error
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 && r.err == nil {
		r.number++
		r.unread, r.err = r.lines.ReadBytes('\n')
		if err := check(r.unread, r.number); err != nil {
			r.unread, r.err = nil, fmt.Errorf("%s is %w; save it as UTF-8", r.name, err)
		}
	}
	if len(r.unread) == 0 {
		return 0, r.err
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}
