package freshet

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/internal/qiniucheckpoint"
	"github.com/freshet-run/freshet/thread"
)

const exportFormat = "freshet.thread"

// An export is a whole thread, independent of any store.
type export struct {
	Format  string          `json:"format"`
	Version int             `json:"version"`
	ID      string          `json:"id"`
	Records []thread.Record `json:"records"`
	// Media holds the values of the thread's media notes, by id.
	Media map[string][]byte `json:"media,omitempty"`
}

// Export writes a thread to w as one line of JSON, which [Threads.Import] reads.
func (t *Threads) Export(ctx context.Context, w io.Writer, id string) error {
	log, _, err := t.rt.readWhole(ctx, threadKey{t.store, id}, "")
	if err = t.screen(log, err); err != nil {
		return err
	}
	e := export{Format: exportFormat, Version: thread.FormatVersion, ID: id, Records: log.Records(), Media: map[string][]byte{}}
	for note, err := range thread.AllNotes(ctx, t.store, mediaKey(id, ""), 16) {
		if err != nil {
			return err
		}
		e.Media[strings.TrimPrefix(note.Key, mediaKey(id, ""))] = note.Value
	}
	if err := json.MarshalWrite(w, e, jsonx.Lenient, json.Deterministic(true)); err != nil {
		return err
	}
	_, err = io.WriteString(w, "\n")
	return err
}

// Import adds the threads in r, and returns their ids. r holds exports or
// checkpoints of the Qiniu AI SDK, one after another or in a JSON array; of
// several checkpoints of one thread the newest counts. id, if not empty, names
// the one thread in r. No thread is added unless all are valid and new. The text
// is UTF-8, or UTF-16 with a byte order mark.
func (t *Threads) Import(ctx context.Context, r io.Reader, id string) (ids []string, err error) {
	exports, err := readExports(r)
	if err != nil {
		return nil, invalidInput("%v", err)
	}
	if id != "" && len(exports) > 1 {
		return nil, invalidInput("there are %d threads to import, so they cannot all be called %q", len(exports), id)
	}
	logs := make([]*thread.Log, len(exports))
	for i, e := range exports {
		if e.ID = cmp.Or(id, e.ID); e.ID == "" || len(e.ID) > thread.MaxIDBytes {
			return nil, invalidInput("the thread to import has no usable id; give it one")
		}
		if logs[i], err = thread.Open(ctx, t.store, e.ID); err != nil {
			return nil, err
		}
		if logs[i].Exists() {
			return nil, invalidInput("thread %q exists; delete it first, or import under another id", e.ID)
		}
	}
	for i, e := range exports {
		if err := t.write(ctx, logs[i], e); err != nil {
			if logs[i].Exists() && !errors.Is(err, thread.ErrConflict) {
				cleanup, cancel := storeContext(ctx)
				err = errors.Join(err, t.erase(cleanup, logs[i]))
				cancel()
			}
			return ids, fmt.Errorf("importing thread %q: %w", e.ID, err)
		}
		ids = append(ids, e.ID)
	}
	return ids, nil
}

func (t *Threads) write(ctx context.Context, log *thread.Log, e *export) error {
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
		addEnd(log, endFor(errors.New("the thread was exported while this run was going on")))
	}
	if _, err := log.Commit(ctx); err != nil {
		return err
	}
	for id, value := range e.Media {
		if err := t.store.PutNote(ctx, thread.Note{Key: mediaKey(log.ID, id), Value: value}); err != nil {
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
	case e.Version > thread.FormatVersion:
		return nil, fmt.Errorf("the export is in format %d, and this Freshet reads up to %d: upgrade it", e.Version, thread.FormatVersion)
	case err != nil:
		return nil, fmt.Errorf("the export is damaged: %w", jsonx.Explain("it", value, err))
	case len(e.Records) == 0 || e.Records[0].Start == nil:
		return nil, errors.New("the export is damaged: it does not begin with a run")
	}
	for id := range e.Media {
		if !mediaID.MatchString(id) {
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

func checkRecord(record thread.Record) error {
	messages := slices.Concat(record.Input, record.Deferred)
	switch {
	case record.Input != nil && len(record.Input) == 0:
		return errors.New("its input is empty")
	case record.Turn != nil:
		messages = append(messages, record.Turn.Message)
	case record.Result != nil:
		messages = append(messages, record.Result.Message)
	}
	for _, m := range messages {
		if err := checkMessage(m); err != nil {
			return err
		}
	}
	return nil
}

// fromCheckpoint makes a Qiniu checkpoint into a thread of one run, which
// brought all the messages.
func fromCheckpoint(value jsontext.Value) (*export, error) {
	checkpoint, err := qiniucheckpoint.Parse(value)
	if err != nil {
		return nil, err
	}
	at := cmp.Or(checkpoint.CreatedAt, time.Now().UnixMilli())
	end := &thread.End{Reason: string(FinishStop)}
	records := []thread.Record{{Time: at, Start: &thread.Start{RunID: newID(), Agent: "import"}}, {Time: at, Input: withIDs(checkpoint.Messages)}, {Time: at, End: end}}
	return &export{ID: checkpoint.ThreadID, Records: records}, nil
}
