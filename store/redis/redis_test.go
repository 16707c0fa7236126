package redis_test

import (
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/store/redis"
	"github.com/freshet-run/freshet/store/storetest"
	"github.com/freshet-run/freshet/thread"
)

func TestRedis(t *testing.T) {
	server := testservice.Redis(t)
	admin := goredis.NewClient(&goredis.Options{Addr: server.Addr, Password: testservice.Password})
	defer admin.Close()
	tell := func(t *testing.T, command ...any) {
		if err := admin.Do(t.Context(), command...).Err(); err != nil {
			t.Fatal(err)
		}
	}

	t.Run("Contract", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) storetest.Opener {
			url := server.NewStore(t)
			return func() (thread.Store, error) { return redis.Open(t.Context(), url, nil) }
		}, nil)
	})

	t.Run("OtherFormats", func(t *testing.T) {
		url, _, _ := strings.Cut(server.URL, "?")
		for stored, want := range map[string]string{"2": "upgrade Freshet", "json": "another program"} {
			tell(t, "SET", "mine:format", stored)
			if _, err := redis.Open(t.Context(), url, &redis.Options{Prefix: "mine:"}); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	})

	t.Run("OutOfMemory", func(t *testing.T) {
		store, err := redis.Open(t.Context(), server.URL, nil)
		if err != nil {
			t.Fatal(err)
		}
		defer store.Close()
		write := func(seq int64) error {
			return store.Append(t.Context(), "t", thread.Entry{Seq: seq, Data: []byte("x")}, &thread.Head{Status: thread.Idle})
		}
		if err := write(1); err != nil {
			t.Fatal(err)
		}
		tell(t, "CONFIG", "SET", "maxmemory", "1")
		if err := write(2); err == nil || !strings.Contains(err.Error(), "maxmemory") {
			t.Errorf("got %v, want word of the memory limit", err)
		}
		if err := store.Delete(t.Context(), "t", 2); err != nil {
			t.Errorf("a full server must still delete: %v", err)
		}
		tell(t, "CONFIG", "SET", "maxmemory", "0")
		if err := write(3); err != nil {
			t.Error(err)
		}
	})
}
