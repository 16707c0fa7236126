package sqlite_test

import (
	"compress/gzip"
	"io"
	"os"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet/thread"
)

// The file was written at format version 1. Never write it again: every later
// version must open it as it is.
func TestAFileOfFormat1Opens(t *testing.T) {
	packed, err := os.Open("testdata/format1.db.gz")
	must(t, err)
	defer packed.Close()
	unpacked, err := gzip.NewReader(packed)
	must(t, err)
	data, err := io.ReadAll(unpacked)
	must(t, err)
	path := newPath(t)
	must(t, os.WriteFile(path, data, 0o600))

	ctx, store := t.Context(), open(t, path)
	same := func(got, want any, err error) {
		t.Helper()
		must(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
	entries, err := store.Read(ctx, "kept\x00", 0, 9)
	same(entries, []thread.Entry{{Seq: 2, Data: []byte("\xff")}, {Seq: 1, Data: []byte("first")}}, err)
	entries, err = store.Read(ctx, "deleted", 0, 9)
	same(entries, []thread.Entry{{Seq: 2}}, err)
	heads, _, err := store.List(ctx, thread.Query{User: "u", Limit: 9})
	same(heads, []thread.Head{{ID: "kept\x00", Title: "Où?", Agent: "guide", User: "u", Status: thread.Running, Owner: "p", Updated: time.UnixMilli(1798884000000)}}, err)
	notes, err := store.Notes(ctx, "", "", 9)
	same(notes, []thread.Note{{Key: "a/b", Value: []byte("note")}}, err)
	must(t, store.Append(ctx, "kept\x00", thread.Entry{Seq: 3, Data: []byte("x")}, nil))
}

func TestABackupOpensWithAWriteAheadLog(t *testing.T) {
	path, backup := newPath(t), newPath(t)
	must(t, start(t, open(t, path), "t", []byte("x")))
	_, err := openDirectly(t, path).Exec("VACUUM INTO ?", backup)
	must(t, err)
	must(t, open(t, backup).Append(t.Context(), "t", thread.Entry{Seq: 2, Data: []byte("x")}, nil))
	_, err = os.Stat(backup + "-wal")
	must(t, err)
}
