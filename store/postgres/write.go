package postgres

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/freshet-run/freshet/store/internal/batch"
	"github.com/freshet-run/freshet/store/internal/sqlstore"
)

// commitTimeout keeps a connection that has gone silent from holding up every
// later write.
const commitTimeout = 30 * time.Second

// commit hands a batch to the function freshet_write. It never retries, because
// a commit whose answer was lost may have succeeded.
func (db *database) commit(writes []*batch.Write) error {
	// Replicas that lock rows in the same order cannot deadlock.
	slices.SortStableFunc(writes, func(a, b *batch.Write) int {
		return cmp.Or(cmp.Compare(a.Note, b.Note), bytes.Compare(a.Thread[:], b.Thread[:]))
	})
	ctx, cancel := context.WithTimeout(context.Background(), commitTimeout)
	defer cancel()
	conflicts, err := db.writer.QueryContext(ctx, "SELECT freshet_write($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)", columns(writes)...)
	if err != nil {
		return err
	}
	defer conflicts.Close()
	for conflicts.Next() {
		var i int
		if err := conflicts.Scan(&i); err != nil {
			return err
		}
		writes[i].Conflict = true
	}
	return conflicts.Err() // the rows end only once the commit is done
}

// columns turns a batch into the arrays that freshet_write takes. A change
// without a head has NULL for the head's fields.
func columns(writes []*batch.Write) []any {
	n := len(writes)
	bytea := func() [][]byte { return make([][]byte, n) }
	notes, keys, seqs, datas := make([]string, n), bytea(), make([]int64, n), bytea()
	ids, titles, agents, users, userKeys, owners := bytea(), bytea(), bytea(), bytea(), bytea(), bytea()
	statuses, updated := make([]*string, n), make([]*int64, n)
	for i, w := range writes {
		notes[i], keys[i], seqs[i], datas[i] = w.Note, w.Thread[:], w.Seq, w.Data
		if h := w.Head; h != nil {
			ids[i], titles[i], agents[i], owners[i] = []byte(h.ID), []byte(h.Title), []byte(h.Agent), []byte(h.Owner)
			users[i], userKeys[i] = []byte(h.User), sqlstore.UserKey(h.User)
			statuses[i], updated[i] = new(string(h.Status)), new(h.Updated.UnixMilli())
		}
	}
	return []any{notes, keys, seqs, datas, ids, titles, agents, users, userKeys, owners, statuses, updated}
}
