package backend

import (
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// NewerFormat returns the error for data that a later release wrote.
func NewerFormat(found, known int64) error {
	return fmt.Errorf("it has format version %d, and this Freshet knows only up to %d: upgrade Freshet", found, known)
}

// CheckFormat compares a stored format version with the one that is known.
func CheckFormat(stored string, known int64) error {
	found, err := strconv.ParseInt(stored, 10, 64)
	switch {
	case err != nil || found < 1:
		return errors.New("another program's data is there; give the store a prefix of its own")
	case found > known:
		return NewerFormat(found, known)
	}
	return nil
}

// A storedHead holds its text as bytes, because JSON would change invalid UTF-8.
type storedHead struct {
	ID      []byte        `json:"id"`
	Title   []byte        `json:"title"`
	Agent   []byte        `json:"agent"`
	User    []byte        `json:"user"`
	Owner   []byte        `json:"owner"`
	Status  thread.Status `json:"status"`
	Updated int64         `json:"updated"` // Unix milliseconds
}

// EncodeHead returns a head as one line of JSON.
func EncodeHead(h *thread.Head) ([]byte, error) {
	return jsonx.Marshal(storedHead{[]byte(h.ID), []byte(h.Title), []byte(h.Agent), []byte(h.User), []byte(h.Owner), h.Status, h.Updated.UnixMilli()})
}

// DecodeHead undoes [EncodeHead].
func DecodeHead(data []byte) (thread.Head, error) {
	var h storedHead
	if err := jsonx.Unmarshal(data, &h); err != nil {
		return thread.Head{}, fmt.Errorf("a thread's row in the index is damaged: %w", err)
	}
	return thread.Head{
		ID: string(h.ID), Title: string(h.Title), Agent: string(h.Agent), User: string(h.User),
		Owner: string(h.Owner), Status: h.Status, Updated: time.UnixMilli(h.Updated).UTC(),
	}, nil
}
