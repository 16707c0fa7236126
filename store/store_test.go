package store_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/thread"
)

func TestCheckAcceptsWithoutTouchingAnything(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, url := range []string{
		"none", "memory", "sqlite:a/b?.db", "sqlite:///var/lib/freshet.db", `sqlite:C:\data\freshet.db`,
		"postgres://u:p%2F%40@db.invalid/name?sslmode=verify-full&sslrootcert=missing.pem", "postgresql:///name?host=/run/postgresql",
		"postgres://one.invalid:5432,two.invalid:5432/name",
		"redis://db.invalid", "rediss://u:p@db.invalid:6380/2?prefix=a:&pool_size=4",
		"s3://bucket", "s3://K:S@bucket/a/b/?endpoint=http://db.invalid:9000&region=auto",
		"kodo://AK:SK@bucket", "kodo://AK:SK@bucket/p?region=z2&download=files.invalid",
	} {
		if err := store.Check(url); err != nil {
			t.Errorf("%s: %v", url, err)
		}
	}
	if files, _ := os.ReadDir("."); len(files) > 0 {
		t.Errorf("Check made %v", files)
	}
}

func TestBadURLsAreExplainedButNotQuoted(t *testing.T) {
	for url, want := range map[string]string{
		"":                                      "use none, memory",
		"freshet.db":                            "sqlite:PATH",
		"mysql://u:hush@127.0.0.1/db":           "unknown kind",
		"host=127.0.0.1 password=hush":          "unknown kind",
		"sqlite:":                               "needs a path",
		"sqlite::memory:":                       `use "memory"`,
		"postgres:u:hush@127.0.0.1":             "must start with postgres://",
		"postgres://u:hush/x@127.0.0.1/db":      "%2F",
		"postgres://u:12/hush@127.0.0.1/db":     "%2F",
		"postgres://u:hush%zz@127.0.0.1/db":     "%25",
		"postgres://u:hush@127.0.0.1?sslmode=1": "sslmode must be",
		"redis://:#hush@127.0.0.1":              "%23",
		"redis://:hush@127.0.0.1/first":         "database number",
		"redis://:hush@127.0.0.1?prefx=a":       "prefx",
		"s3://":                                 "bucket's name",
		"s3://127.0.0.1:9000/bucket":            "goes in a parameter",
		"s3://K:hush/hush@bucket":               "%2F",
		"s3://hush@bucket":                      "both keys",
		"s3://K:hush@bucket?endpont=x":          "takes region, endpoint",
		"s3://K:hush@bucket?endpoint=ftp://x":   "must be a host",
		"kodo://bucket":                         "both keys",
		"kodo://AK:hush":                        "malformed",
		"kodo://AK:hush@bucket?region=z0.x/":    "region's name",
	} {
		if err := store.Check(url); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %q and no secret", url, err, want)
		}
	}
}

func open(t *testing.T, url string) thread.Store {
	t.Helper()
	s, err := store.Open(t.Context(), url)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

func write(t *testing.T, s thread.Store, seq int64) error {
	return s.Append(t.Context(), "t", thread.Entry{Seq: seq, Data: []byte("x")}, &thread.Head{Status: thread.Idle})
}

func wantEntries(t *testing.T, s thread.Store, want int) {
	t.Helper()
	if entries, err := s.Read(t.Context(), "t", 0, 10); err != nil || len(entries) != want {
		t.Fatalf("read %d entries, want %d: %v", len(entries), want, err)
	}
}

func TestLocalStores(t *testing.T) {
	for url, kept := range map[string]int{"none": 0, "memory": 1, "sqlite:" + t.TempDir() + "/a.db": 1} {
		s := open(t, url)
		if err := write(t, s, 1); err != nil {
			t.Fatal(err)
		}
		wantEntries(t, s, kept)
	}
}

func TestServersThatRefuseOrRestart(t *testing.T) {
	for name, start := range map[string]func(testing.TB) *testservice.Server{
		"postgres": testservice.Postgres, "redis": testservice.Redis, "s3": testservice.S3,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			wantFailure := func(err error) {
				t.Helper()
				t.Log(err)
				if err == nil || errors.Is(err, thread.ErrConflict) || strings.Contains(fmt.Sprintf("%+v", err), testservice.Password) {
					t.Fatalf("got %v, want a failure without the password", err)
				}
			}
			_, err := store.Open(t.Context(), strings.Replace(server.URL, testservice.Password, testservice.Password+"-not", 1))
			wantFailure(err)

			s := open(t, server.URL)
			if err := write(t, s, 1); err != nil {
				t.Fatal(err)
			}
			server.Stop()
			wantFailure(write(t, s, 2))
			_, err = store.Open(t.Context(), server.URL)
			wantFailure(err)

			server.Start()
			if err := write(t, s, 2); err != nil {
				t.Fatal(err)
			}
			wantEntries(t, s, 2)
		})
	}
}
