package redis_test

import (
	"testing"

	"github.com/freshet-run/freshet/internal/testservice"
	"github.com/freshet-run/freshet/store/redis"
	"github.com/freshet-run/freshet/store/storetest"
	"github.com/freshet-run/freshet/thread"
)

func TestBroadcast(t *testing.T) {
	server := testservice.Redis(t)
	storetest.Broadcast(t, func(t *testing.T) storetest.Opener {
		url := server.NewStore(t)
		return func() (thread.Store, error) { return redis.Open(t.Context(), url, nil) }
	}, func() {
		server.Stop()
		server.Start()
	})
}
