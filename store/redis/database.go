package redis

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/freshet-run/freshet/internal/index"
	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

//go:embed store.lua
var library string

// script returns a script that calls one function of the library.
func script(function string) *redis.Script {
	return redis.NewScript(library + "\nreturn " + function + "(unpack(ARGV))")
}

var (
	claimFormat = script("claim_format")
	appendEntry = script("append_entry")
	readEntries = script("read_entries")
	listHeads   = script("list_heads")
	putNote     = script("put_note")
	deleteNote  = script("delete_note")
	listNotes   = script("list_notes")
)

type database struct {
	client *redis.Client
	prefix string
}

func (db *database) run(ctx context.Context, script *redis.Script, args ...any) *redis.Cmd {
	return script.Run(ctx, db.client, []string{db.prefix}, args...)
}

func (db *database) Write(ctx context.Context, change backend.Change) (err error) {
	switch {
	case change.Note != "" && change.Data == nil:
		return db.run(ctx, deleteNote, change.Note).Err()
	case change.Note != "":
		return db.run(ctx, putNote, change.Note, change.Data).Err()
	}
	var head, position []byte
	var scopes []string
	if h := change.Head; h != nil {
		head, err = backend.EncodeHead(h)
		if err != nil {
			return err
		}
		position, scopes = index.PositionOf(h.ID, h.Updated).Bytes(), index.GroupOf(h.User).Scopes(h.Status == thread.Running)
	}
	appended, err := db.run(ctx, appendEntry, change.Thread.String(), change.Seq, change.Data, head, position, strings.Join(scopes, " ")).Bool()
	if err == nil && !appended {
		return thread.ErrConflict
	}
	return err
}

func (db *database) Entries(ctx context.Context, key index.Key, before int64, limit int) (entries []thread.Entry, err error) {
	pairs, err := db.run(ctx, readEntries, key.String(), before, limit).StringSlice()
	for pair := range slices.Chunk(pairs, 2) {
		seq, err := strconv.ParseInt(pair[0], 10, 64)
		if err != nil {
			return nil, err
		}
		entry := thread.Entry{Seq: seq}
		if pair[1] != "" {
			entry.Data = []byte(pair[1])
		}
		entries = append(entries, entry)
	}
	return entries, err
}

func (db *database) Heads(ctx context.Context, page backend.Page) (heads []thread.Head, err error) {
	rows, err := db.run(ctx, listHeads, index.GroupOf(page.User).Scope(page.Running), page.Below.Bytes(), page.Limit).StringSlice()
	for _, row := range rows {
		head, err := backend.DecodeHead([]byte(row))
		if err != nil {
			return nil, err
		}
		heads = append(heads, head)
	}
	return heads, err
}

func (db *database) Notes(ctx context.Context, prefix, after string, limit int) (notes []thread.Note, err error) {
	from := "[" + prefix
	if after >= prefix {
		from = "(" + after
	}
	pairs, err := db.run(ctx, listNotes, from, "("+prefix+backend.AfterNotes, limit).StringSlice()
	for pair := range slices.Chunk(pairs, 2) {
		notes = append(notes, thread.Note{Key: pair[0], Value: []byte(pair[1])})
	}
	return notes, err
}

func (db *database) Close() error { return db.client.Close() }
