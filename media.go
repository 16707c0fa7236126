package freshet

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"mime"
	"net/url"
	"regexp"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/tool"
)

// MaxMediaBytes bounds one piece of generated media.
const MaxMediaBytes = 32 << 20

// Media is a file that a tool generated. It is kept beside its thread, not in
// it, so that runs never read it.
type Media struct {
	Store        thread.Store
	ThreadID, ID string
	MIMEType     string
	Data         []byte
}

// Path returns where package server serves the media of the default store.
func (m Media) Path() string { return "/v1/threads/" + url.PathEscape(m.ThreadID) + "/media/" + m.ID }

var mediaID = regexp.MustCompile(`^[A-Z0-9]{1,64}$`)

func mediaKey(threadID, id string) string { return thread.NotePrefix(threadID) + "media/" + id }

func (h *host) SaveMedia(mimeType string, data []byte) (string, error) {
	if len(data) > MaxMediaBytes {
		return "", fmt.Errorf("the media has %d bytes, and at most %d can be kept", len(data), MaxMediaBytes)
	}
	mimeType, _, err := mime.ParseMediaType(mimeType)
	if err != nil {
		mimeType = "application/octet-stream"
	}
	r := h.inv.run
	media := Media{Store: r.key.store, ThreadID: r.key.id, ID: newID(), MIMEType: mimeType, Data: data}
	if err := r.key.store.PutNote(h.ctx, thread.Note{Key: mediaKey(media.ThreadID, media.ID), Value: append([]byte(mimeType+"\n"), data...), Expendable: true}); err != nil {
		return "", err
	}
	return r.rt.opts.MediaURL(media)
}

func (h *host) AttachMedia(name, mimeType string, data []byte) error {
	return h.whileOpen(func() error {
		total := len(data)
		for _, part := range h.attached {
			total += len(part.Media.Data)
		}
		switch {
		case len(data) == 0:
			return errors.New("the media is empty")
		case len(h.attached) == tool.MaxAttachments:
			return fmt.Errorf("a result takes at most %d files", tool.MaxAttachments)
		case total > tool.MaxAttachedBytes:
			return fmt.Errorf("the result's files would have %d bytes, and it takes at most %d", total, tool.MaxAttachedBytes)
		}
		media := &llm.Media{Name: name, MIMEType: mimeType, Data: bytes.Clone(data)}
		h.attached = append(h.attached, llm.Part{Type: llm.MediaPart, Media: media})
		return nil
	})
}

// Media returns a file that a tool generated in a thread.
func (t *Threads) Media(ctx context.Context, threadID, id string) (*Media, error) {
	if t.owner != nil {
		if _, err := t.Run(ctx, threadID, ""); err != nil {
			return nil, err
		}
	}
	if key := mediaKey(threadID, id); mediaID.MatchString(id) {
		notes, err := t.store.Notes(ctx, key, "", 1)
		if err != nil {
			return nil, err
		}
		if len(notes) == 1 && notes[0].Key == key {
			mimeType, data, _ := bytes.Cut(notes[0].Value, []byte("\n"))
			return &Media{Store: t.store, ThreadID: threadID, ID: id, MIMEType: string(mimeType), Data: data}, nil
		}
	}
	return nil, fmt.Errorf("media %q %w", id, ErrNotFound)
}
