// Package archive exports threads and imports them. It owns the format of an export, which
// is independent of any store, and the reading of the Qiniu AI SDK's checkpoints.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/intake"
	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

const exportFormat = "freshet.thread"

// An export is a whole thread, independent of any store.
type export struct {
	Format  string           `json:"format"`
	Version int              `json:"version"`
	ID      string           `json:"id"`
	Records []journal.Record `json:"records"`
	// Media holds the values of the thread's media notes, by id.
	Media map[string][]byte `json:"media,omitempty"`
}

// Export writes a whole log and its media to w, as one line of JSON.
func Export(ctx context.Context, w io.Writer, store thread.Store, log *journal.Log) error {
	id := log.ID
	e := export{Format: exportFormat, Version: journal.FormatVersion, ID: id, Records: log.Records(), Media: map[string][]byte{}}
	for note, err := range thread.AllNotes(ctx, store, journal.MediaKey(id, ""), 16) {
		if err != nil {
			return err
		}
		e.Media[strings.TrimPrefix(note.Key, journal.MediaKey(id, ""))] = note.Value
	}
	if err := json.MarshalWrite(w, e, jsonx.Lenient, json.Deterministic(true)); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

// Import adds the threads in r to a store, and returns their ids. id, if not empty, names
// the one thread in r. erase is called for a thread that could be written only in part.
func Import(ctx context.Context, r io.Reader, store thread.Store, id string, erase func(*journal.Log) error) (ids []string, err error) {
	exports, err := readExports(r)
	if err != nil {
		return nil, intake.Invalidf("%v", err)
	}
	if id != "" && len(exports) > 1 {
		return nil, intake.Invalidf("there are %d threads to import, so they cannot all be called %q", len(exports), id)
	}
	logs := make([]*journal.Log, len(exports))
	for i, e := range exports {
		e.ID = cmp.Or(id, e.ID)
		if e.ID == "" || len(e.ID) > thread.MaxIDBytes {
			return nil, intake.Invalidf("the thread to import has no usable id; give it one")
		}
		logs[i], err = journal.Open(ctx, store, e.ID)
		if err != nil {
			return nil, err
		}
		if logs[i].Exists() {
			return nil, intake.Invalidf("thread %q exists; delete it first, or import under another id", e.ID)
		}
	}
	for i, e := range exports {
		if err := write(ctx, store, logs[i], e); err != nil {
			if logs[i].Exists() && !errors.Is(err, thread.ErrConflict) {
				err = errors.Join(err, erase(logs[i]))
			}
			return ids, fmt.Errorf("importing thread %q: %w", e.ID, err)
		}
		ids = append(ids, e.ID)
	}
	return ids, nil
}

func write(ctx context.Context, store thread.Store, log *journal.Log, e *export) error {
	const runsPerEntry = 8 // fewer commits, while a later turn still reads little too much
	for _, record := range e.Records {
		if record.Start != nil && len(log.Runs)%runsPerEntry == 0 {
			if _, err := log.Commit(ctx); err != nil {
				return err
			}
		}
		log.Add(record)
	}
	// The original may still be running, and its tools must not run twice.
	if log.Status() == thread.Running {
		log.AddEnd(&journal.End{Reason: journal.EndError, Error: "the thread was exported while this run was going on"})
	}
	if _, err := log.Commit(ctx); err != nil {
		return err
	}
	for id, value := range e.Media {
		if err := store.PutNote(ctx, thread.Note{Key: journal.MediaKey(log.ID, id), Value: value}); err != nil {
			return err
		}
	}
	return nil
}

func readExports(r io.Reader) ([]*export, error) {
	data, err := io.ReadAll(charset.NewReader(r, "the import"))
	if err != nil {
		return nil, err
	}
	entries, err := splitEntries(data)
	if err != nil {
		return nil, jsonx.Explain("the import", data, err)
	}
	if len(entries) == 0 {
		return nil, errors.New("there is nothing to import")
	}
	var exports []*export
	position := map[string]int{}
	for _, entry := range entries {
		e, err := readExport(data[entry.start:entry.end])
		if err != nil {
			return nil, fmt.Errorf("the entry at %s: %w", jsonx.Place(data, entry.start), err)
		}
		if i, seen := position[e.ID]; !seen {
			position[e.ID], exports = len(exports), append(exports, e)
		} else if last := len(e.Records) - 1; e.Records[last].Time >= exports[i].Records[len(exports[i].Records)-1].Time {
			exports[i] = e
		}
	}
	return exports, nil
}

// An importEntry is where one export or checkpoint lies in an import.
type importEntry struct{ start, end int }

// splitEntries finds the values in data. Of an array it takes the elements.
func splitEntries(data []byte) ([]importEntry, error) {
	var entries []importEntry
	decoder := jsontext.NewDecoder(bytes.NewBuffer(data), jsonx.Lenient)
	for {
		var value jsontext.Value
		var err error
		if next := decoder.PeekKind(); next == ']' || next == '[' && decoder.StackDepth() == 0 {
			_, err = decoder.ReadToken()
		} else {
			value, err = decoder.ReadValue()
		}
		switch end := int(decoder.InputOffset()); {
		case errors.Is(err, io.EOF):
			return entries, nil
		case err != nil:
			return nil, err
		case value != nil:
			entries = append(entries, importEntry{end - len(value), end})
		}
	}
}

func readExport(value jsontext.Value) (*export, error) {
	var header struct {
		Format any `json:"format"`
	}
	if err := jsonx.Unmarshal(value, &header); err != nil {
		return nil, jsonx.Explain("it", value, err)
	}
	if header.Format != exportFormat {
		return fromCheckpoint(value)
	}
	e := &export{}
	err := jsonx.Unmarshal(value, e)
	switch {
	case e.Version > journal.FormatVersion:
		return nil, fmt.Errorf("the export is in format %d, and this Freshet reads up to %d: upgrade it", e.Version, journal.FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("the export is damaged: %w", jsonx.Explain("it", value, err))
	case len(e.Records) == 0 || e.Records[0].Start == nil:
		return nil, errors.New("the export is damaged: it does not begin with a run")
	}
	for id := range e.Media {
		if !journal.IsMediaID(id) {
			return nil, fmt.Errorf("the export is damaged: %q is not the id of any media", id)
		}
	}
	open := false
	for i, record := range e.Records {
		if open == (record.Start != nil) {
			return nil, fmt.Errorf("the export is damaged: record %d is outside a run, or starts one too early", i)
		}
		open = record.End == nil
		if err := checkRecord(record); err != nil {
			return nil, fmt.Errorf("the export is damaged: record %d: %w", i, err)
		}
	}
	return e, nil
}

func checkRecord(record journal.Record) error {
	messages := slices.Concat(record.Input, record.Deferred)
	switch {
	case record.IsUnknown():
		return errors.New("it is of an unknown kind")
	case record.Input != nil && len(record.Input) == 0:
		return errors.New("its input is empty")
	case record.Turn != nil:
		messages = append(messages, record.Turn.Message)
	case record.Result != nil:
		messages = append(messages, record.Result.Message)
	}
	for _, m := range messages {
		if err := intake.CheckMessage(m); err != nil {
			return err
		}
	}
	return nil
}
