package journal_test

import (
	"fmt"
	"testing"

	"github.com/freshet-run/freshet/internal/journal"
	"github.com/freshet-run/freshet/internal/runtest"
	"github.com/freshet-run/freshet/thread"
)

func TestRecordOfAnUnknownKindIsAnError(t *testing.T) {
	store := thread.NewMemory(nil)
	entry := `{"v":2,"id":"x","base":1,"records":[{"at":1,"start":{"run":"r","agent":"a"}},{"at":1,"signal":{"name":"go"}}]}`
	runtest.Equal(t, store.Append(t.Context(), "t", thread.Entry{Seq: 1, Data: []byte(entry)}, nil), nil)
	_, err := journal.Open(t.Context(), store, "t")
	runtest.Contains(t, fmt.Sprint(err), "entry 1", "unknown kind")
}
