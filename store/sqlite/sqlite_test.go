package sqlite_test

import (
	"bytes"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/freshet-run/freshet/store/sqlite"
	"github.com/freshet-run/freshet/store/storetest"
	"github.com/freshet-run/freshet/thread"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newPath(t testing.TB) string { return filepath.Join(t.TempDir(), "threads.db") }

func open(t testing.TB, path string) thread.Store {
	t.Helper()
	store, err := sqlite.Open(t.Context(), path, nil)
	must(t, err)
	t.Cleanup(func() { must(t, store.Close()) })
	return store
}

// openDirectly opens a file as another program would.
func openDirectly(t *testing.T, path string) *sql.DB {
	db, err := sql.Open("sqlite", path)
	must(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func start(t testing.TB, store thread.Store, id string, data []byte) error {
	head := &thread.Head{Title: id, User: id, Status: thread.Running, Updated: time.Now()}
	return store.Append(t.Context(), id, thread.Entry{Seq: 1, Data: data}, head)
}

// onDisk returns the bytes of a store's file and its write-ahead log. It reads
// them in another process: closing them in this one would drop SQLite's locks.
func onDisk(t *testing.T, path string) []byte {
	out, err := child(t, "dump", path).Output()
	must(t, err)
	return out
}

func child(t *testing.T, job, path string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^TestChild$")
	cmd.Env = append(os.Environ(), "CHILD_JOB="+job, "CHILD_PATH="+path, "GORACE=atexit_sleep_ms=0")
	return cmd
}

// TestChild is the other process of the tests that need one.
func TestChild(t *testing.T) {
	switch path := os.Getenv("CHILD_PATH"); os.Getenv("CHILD_JOB") {
	case "dump":
		for _, name := range []string{path, path + "-wal"} {
			data, err := os.ReadFile(name)
			must(t, err)
			os.Stdout.Write(data)
		}
	case "append":
		must(t, start(t, open(t, path), fmt.Sprint(os.Getpid()), []byte("x")))
	}
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Opener {
		path := newPath(t)
		return func() (thread.Store, error) { return sqlite.Open(t.Context(), path, nil) }
	}, nil)
}

func TestManyCreateTheSameFile(t *testing.T) {
	const each = 4
	for range 3 {
		path := newPath(t)
		var group errgroup.Group
		for i := range each {
			group.Go(func() error {
				if out, err := child(t, "append", path).CombinedOutput(); err != nil {
					return fmt.Errorf("%w: %s", err, out)
				}
				return nil
			})
			group.Go(func() error {
				store, err := sqlite.Open(t.Context(), path, nil)
				if err != nil {
					return err
				}
				defer store.Close()
				return start(t, store, fmt.Sprint("goroutine", i), []byte("x"))
			})
		}
		must(t, group.Wait())
		heads, _, err := open(t, path).List(t.Context(), thread.Query{Limit: 100})
		must(t, err)
		if len(heads) != 2*each {
			t.Fatalf("found %d threads, want %d", len(heads), 2*each)
		}
	}
}

func TestAnyPathGivesAPrivateFile(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has neither these names nor file modes")
	}
	t.Chdir(t.TempDir())
	for _, path := range []string{"new/folder/a.db", "what?mode=ro#1 %41&é.db", ":memory:", "file:a.db"} {
		must(t, start(t, open(t, path), "t", []byte("x")))
		for _, name := range []string{path, path + "-wal", path + "-shm"} {
			info, err := os.Stat(name)
			must(t, err)
			if info.Mode() != 0o600 || info.Size() == 0 {
				t.Errorf("%s has mode %v and %d bytes", name, info.Mode(), info.Size())
			}
		}
	}
}

func TestOtherFilesAreRefusedAndLeftAlone(t *testing.T) {
	execute := func(path, statement string) {
		db := openDirectly(t, path)
		_, err := db.Exec(statement)
		must(t, err)
		must(t, db.Close())
	}
	text, foreign, newer := newPath(t), newPath(t), newPath(t)
	must(t, os.WriteFile(text, []byte("agents: {}\n"), 0o600))
	execute(foreign, "CREATE TABLE orders (id)")
	must(t, open(t, newer).Close())
	execute(newer, "INSERT INTO freshet_migrations (version_id, is_applied) VALUES (99, 1)")

	for path, want := range map[string]string{text: "not a Freshet store", foreign: "not a Freshet store", newer: "upgrade Freshet", t.TempDir(): "must be a file"} {
		before, _ := os.ReadFile(path)
		_, err := sqlite.Open(t.Context(), path, nil)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
		if after, _ := os.ReadFile(path); !bytes.Equal(before, after) {
			t.Errorf("the file that is refused with %q was changed", want)
		}
	}
}

func TestDeletedContentLeavesTheDisk(t *testing.T) {
	t.Run("at once from a small file", func(t *testing.T) { deleteAtRandom(t, 1, 20) })
	t.Run("by Close from a large one", func(t *testing.T) { deleteAtRandom(t, 20<<20, 60) })
}

func deleteAtRandom(t *testing.T, ballast, step int) {
	const threads, length = 120, 6
	path, random := newPath(t), rand.New(rand.NewPCG(1, 2))
	store := open(t, path)
	must(t, start(t, store, "ballast", make([]byte, ballast)))
	marker := func(i int) string { return fmt.Sprintf("<secret %d>", i) }
	// Threads are interleaved, so that deleting one moves the rows of others.
	for seq := int64(1); seq <= length; seq++ {
		var group errgroup.Group
		for i := range threads {
			data := bytes.Repeat([]byte(marker(i)), 1+random.IntN([]int{20, 20, 200, 3000}[random.IntN(4)]))
			title := strings.Repeat(marker(i), 1+random.IntN(9))
			head := &thread.Head{Title: title, User: marker(i), Status: thread.Idle, Updated: time.Now()}
			group.Go(func() error { return store.Append(t.Context(), marker(i), thread.Entry{Seq: seq, Data: data}, head) })
		}
		must(t, group.Wait())
	}
	order := random.Perm(threads)
	for done := 0; done < threads; {
		var group errgroup.Group
		for _, i := range order[done : done+step] {
			group.Go(func() error { return store.Delete(t.Context(), marker(i), length+1) })
		}
		must(t, group.Wait())
		done += step
		if ballast > 1 {
			must(t, store.Close())
			store = open(t, path)
		}
		disk := onDisk(t, path)
		for n, i := range order {
			if found := bytes.Contains(disk, []byte(marker(i))); found != (n >= done) {
				t.Errorf("after %d deletes, %s on disk = %v", done, marker(i), found)
			}
		}
		var verdict string
		must(t, openDirectly(t, path).QueryRow("PRAGMA integrity_check").Scan(&verdict))
		if verdict != "ok" {
			t.Fatal(verdict)
		}
	}
}

func TestALongReaderOnlyDelaysErasure(t *testing.T) {
	path := newPath(t)
	store := open(t, path)
	must(t, start(t, store, "t", []byte("<secret>")))
	backup, err := openDirectly(t, path).Begin()
	must(t, err)
	var rows int
	must(t, backup.QueryRow("SELECT count(*) FROM freshet_entries").Scan(&rows))
	must(t, store.Delete(t.Context(), "t", 2))
	must(t, backup.Rollback())
	must(t, start(t, store, "next", []byte("x")))
	if bytes.Contains(onDisk(t, path), []byte("<secret>")) {
		t.Error("the content outlived the reader")
	}
}

func TestALockedFileIsReported(t *testing.T) {
	path := newPath(t)
	store, err := sqlite.Open(t.Context(), path, &sqlite.Options{BusyTimeout: time.Millisecond})
	must(t, err)
	defer store.Close()
	other, err := openDirectly(t, path+"?_txlock=immediate").Begin()
	must(t, err)
	if err := start(t, store, "t", []byte("x")); err == nil || !strings.Contains(err.Error(), "another program") {
		t.Errorf("got %v, want word of the lock", err)
	}
	must(t, other.Rollback())
	must(t, start(t, store, "t", []byte("x")))
}

func TestStoredBytesStayCloseToTheEntries(t *testing.T) {
	const entries, size = 1000, 2000
	path := newPath(t)
	store := open(t, path)
	for seq := int64(1); seq <= entries; seq++ {
		must(t, store.Append(t.Context(), "t", thread.Entry{Seq: seq, Data: make([]byte, size)}, &thread.Head{Status: thread.Idle}))
	}
	must(t, store.Close())
	info, err := os.Stat(path)
	must(t, err)
	if info.Size() > entries*size*5/4 {
		t.Errorf("%d bytes of entries take %d", entries*size, info.Size())
	}
}
