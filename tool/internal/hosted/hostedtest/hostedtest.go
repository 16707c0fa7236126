// Package hostedtest helps to test the tools that call a service.
package hostedtest

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/freshet-run/freshet/tool"
)

// PNG is enough of an image to be recognized as one, and PNGBase64 its encoding.
const (
	PNG       = "\x89PNG\r\n\x1a\npixels"
	PNGBase64 = "iVBORw0KGgpwaXhlbHM="
)

// A Host records what one call does with its run.
type Host struct {
	tool.Host
	Messages []string
	Note     string
	Saved    []string // each a MIME type, a space and the bytes
	Fault    error    // what Remember and SaveMedia return
}

// Progress records the message.
func (h *Host) Progress(p tool.Progress) { h.Messages = append(h.Messages, p.Message) }

// Remember records the note.
func (h *Host) Remember(note string) error {
	h.Note = note
	return h.Fault
}

// SaveMedia records the media.
func (h *Host) SaveMedia(mimeType string, data []byte) (string, error) {
	h.Saved = append(h.Saved, mimeType+" "+string(data))
	return fmt.Sprintf("https://freshet.example/media/%d", len(h.Saved)), h.Fault
}

// Run calls t as the loop would, with the note that h holds. It returns the
// result, or "error: " and the error.
func (h *Host) Run(ctx context.Context, t tool.Tool, args string) string {
	if t.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, t.Timeout)
		defer cancel()
	}
	result, err := t.Run(ctx, tool.Call{Arguments: []byte(args), Remembered: h.Note, Host: h})
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}

// Client returns a client whose every request goes to handler, in memory.
func Client(handler http.HandlerFunc) *http.Client {
	return &http.Client{Transport: transport(handler)}
}

type transport http.HandlerFunc

func (serve transport) RoundTrip(req *http.Request) (*http.Response, error) {
	recorder := httptest.NewRecorder()
	serve(recorder, req)
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	return recorder.Result(), nil
}
