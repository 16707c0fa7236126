package thread

import (
	"context"
	"errors"
	"time"

	"github.com/freshet-run/freshet/internal/index"
)

// ErrConflict reports that another writer got to a position first.
var ErrConflict = errors.New("the thread was changed by another writer")

// ErrStore is wrapped by the errors of a store that a run could not use.
var ErrStore = errors.New("the store failed")

// MaxIDBytes is the longest thread id. Any text up to that size is valid.
const MaxIDBytes = 4096

// A Store keeps logs. It knows nothing of what is in them: an entry is bytes.
// It is safe for concurrent use, and stores that open the same back end see
// each other's writes at once. Package storetest checks this contract.
//
// A method that returns nil has made its change durable. One that returns an
// error other than [ErrConflict] may or may not have made it. A store neither
// changes nor keeps the byte slices that it is given once a call has returned
// nil, and callers do not change those that they get.
type Store interface {
	// Append adds an entry to a thread's log, if entry.Seq follows the log's
	// last position, and fails with ErrConflict if that position is or ever
	// was taken. Callers skip no position and append no empty entry.
	//
	// A head that is not nil replaces the thread's row in the index.
	Append(ctx context.Context, id string, entry Entry, head *Head) error

	// Read returns the limit entries before position before, or all of them if
	// there are fewer, newest first. With before 0 it reads from the end.
	// An unknown thread has no entries.
	Read(ctx context.Context, id string, before int64, limit int) ([]Entry, error)

	// Delete appends a tombstone, an entry without data, at seq under the rule
	// of Append. It then erases all entries before it and the thread's row in
	// the index. The log can go on after the tombstone.
	Delete(ctx context.Context, id string, seq int64) error

	// List returns a page of the index, most recently updated first, and the
	// cursor of the next page, which is empty after the last.
	//
	// Where a back end cannot write an entry and its head at once, a crash
	// between the two may leave a thread listed as running when it is not,
	// but never the reverse.
	List(ctx context.Context, query Query) (heads []Head, next string, err error)

	// PutNote creates or replaces a note.
	PutNote(ctx context.Context, note Note) error
	// Notes returns up to limit notes whose keys start with prefix and sort
	// after the key after, in the order of their keys.
	Notes(ctx context.Context, prefix, after string, limit int) ([]Note, error)
	// DeleteNote removes a note, if it exists.
	DeleteNote(ctx context.Context, key string) error

	// Close releases the store. Calls made after it fail.
	Close() error
}

// An Entry is one append to a log.
type Entry struct {
	Seq  int64 // its position, from 1
	Data []byte
}

// A Status says what a thread is doing.
type Status string

// The statuses of a thread.
const (
	Idle    Status = "idle"
	Running Status = "running"
	Waiting Status = "waiting" // its last run ended with calls for the caller to answer
)

// A Head is a thread's row in the index. It is a summary for lists: only the
// log decides what is true.
type Head struct {
	ID      string    `json:"id"`
	Title   string    `json:"title"`
	Agent   string    `json:"agent"`         // the agent of the latest run, unless a request defined that agent
	User    string    `json:"user,omitzero"` // the user that the thread belongs to, which never changes
	Status  Status    `json:"status"`
	Owner   string    `json:"-"`         // the process that runs it, while it is running
	Updated time.Time `json:"updatedAt"` // stores keep whole milliseconds
}

// A Query selects rows of the index. Zero fields select everything.
type Query struct {
	User          string
	Running       bool      // only running threads, at a cost that does not grow with the others
	UpdatedBefore time.Time // only threads last updated before then
	Cursor        string    // from the previous page of the same query
	Limit         int       // required
}

// ErrBadCursor reports a [Query.Cursor] that no page gave out.
var ErrBadCursor = index.ErrBadCursor

// A Note is a small value beside the logs, such as a process's heartbeat or a
// request to cancel a run.
type Note struct {
	Key   string // at most 200 ASCII letters, digits, "-", "_" and "/"
	Value []byte // not empty
	// Expendable allows a store that evicts threads, such as that of
	// [NewMemory], to evict the note too.
	Expendable bool
}
