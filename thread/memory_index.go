package thread

import (
	"cmp"

	"github.com/tidwall/btree"

	"github.com/freshet-run/freshet/internal/index"
)

// A memoryIndex holds each head once for every list that it is in, so reading a
// page does not have to skip the threads of other lists.
type memoryIndex struct{ tree *btree.BTreeG[memoryRow] }

type memoryRow struct {
	scope    string
	position index.Position
	head     *Head
}

func newMemoryIndex() memoryIndex {
	less := func(a, b memoryRow) bool {
		return cmp.Or(cmp.Compare(a.scope, b.scope), b.position.Compare(a.position)) < 0
	}
	return memoryIndex{btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

// replace swaps a thread's head for another. Either may be nil.
func (x memoryIndex) replace(old, head *Head) {
	for _, row := range rowsOf(old) {
		x.tree.Delete(row)
	}
	for _, row := range rowsOf(head) {
		x.tree.Set(row)
	}
}

func rowsOf(head *Head) (rows []memoryRow) {
	if head == nil {
		return nil
	}
	position := index.PositionOf(head.ID, head.Updated)
	for _, scope := range index.GroupOf(head.User).Scopes(head.Status == Running) {
		rows = append(rows, memoryRow{scope, position, head})
	}
	return rows
}

func (x memoryIndex) page(query Query) (heads []Head, next string, err error) {
	start, err := index.Start(query.Cursor, query.UpdatedBefore, query.Limit)
	if err != nil {
		return nil, "", err
	}
	scope, last := index.GroupOf(query.User).Scope(query.Running), start
	x.tree.Ascend(memoryRow{scope: scope, position: start}, func(row memoryRow) bool {
		switch {
		case row.scope != scope:
			return false
		case len(heads) == query.Limit:
			next = last.Cursor()
			return false
		case row.position != start:
			heads, last = append(heads, *row.head), row.position
		}
		return true
	})
	return heads, next, nil
}
