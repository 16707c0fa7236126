package webhook_test

import (
	"path/filepath"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/webhook"
)

func TestEveryDurableStoreKeepsABacklog(t *testing.T) {
	for name, newURL := range map[string]func(*testing.T) string{
		"sqlite":   func(t *testing.T) string { return "sqlite:" + filepath.Join(t.TempDir(), "freshet.db") },
		"postgres": func(t *testing.T) string { return testservice.Postgres(t).NewStore(t) },
		"redis":    func(t *testing.T) string { return testservice.Redis(t).NewStore(t) },
		"s3":       func(t *testing.T) string { return testservice.S3(t).NewStore(t) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, in := newURL(t), newInbox(t)
			start := func() *process {
				opened, err := store.Open(t.Context(), url)
				must(t, err)
				t.Cleanup(func() { opened.Close() })
				return newProcess(t, opened, talker(words(2000), 0), in, webhook.Options{Level: webhook.Verbose, RetryAttempts: -1})
			}
			in.always(503)
			run := start().run(freshet.Input{})

			next := start()
			equal(t, tallyOf(next.streaming(run)), "parked: HTTP 503, 0 delivered, 2004 pending")
			in.always(200)
			_, err := webhook.Redeliver(t.Context(), next.rt)
			must(t, err)
			wantWhole(t, in, run)
			must(t, next.hook.Close(t.Context()))
			wantTidy(t, next.rt.Threads(nil).Store(), 1)
		})
	}
}
