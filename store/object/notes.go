package object

import (
	"context"
	"errors"
	"strings"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

// A note is the object notes/-KEY. Some services keep objects in a file system,
// which cannot hold both "a" and "a/b", nor the name ".". So the name starts with
// "-", and each "/" of the key becomes a ".", which sorts the same.
const notesFolder = "notes/-"

func flatten(key string) string { return strings.ReplaceAll(key, "/", ".") }

func (db *database) writeNote(ctx context.Context, change backend.Change) error {
	if change.Data == nil {
		return db.remove(ctx, notesFolder+flatten(change.Note))
	}
	return db.put(ctx, notesFolder+flatten(change.Note), change.Data)
}

func (db *database) Notes(ctx context.Context, prefix, after string, limit int) (notes []thread.Note, err error) {
	// An after that lacks the prefix sorts before every key that has it.
	rest, within := strings.CutPrefix(after, prefix)
	if !within {
		rest = ""
	}
	folder := notesFolder + flatten(prefix)
	for page, err := range db.pages(ctx, folder, flatten(rest), limit) {
		if err != nil {
			return nil, err
		}
		values := make([][]byte, len(page))
		err := each(page, func(i int, o object) (err error) {
			values[i], err = db.read(ctx, folder+o.key)
			if errors.Is(err, errMissing) {
				return nil // deleted meanwhile
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		for i, o := range page {
			key := prefix + strings.ReplaceAll(o.key, ".", "/")
			if values[i] == nil || key == after {
				continue
			}
			notes = append(notes, thread.Note{Key: key, Value: values[i]})
			if len(notes) == limit {
				return notes, nil
			}
		}
	}
	return notes, nil
}
