// Package redis keeps threads in Redis. Redis Cluster is not supported.
//
// Each write is one atomic script. It is as durable as the server's own
// settings make it: to lose nothing, run the server with appendonly yes,
// appendfsync always and maxmemory-policy noeviction. The store is a
// [thread.Broadcaster].
//
// The client library has one logger for the whole process, which prints to
// standard error. Importing this package silences it, since every failure also
// comes back as an error. A program may set its own logger afterwards.
package redis

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

func init() { logging.Disable() }

const (
	formatVersion = 1
	defaultPrefix = "freshet:"
	ioTimeout     = 30 * time.Second // time enough for an entry of tens of megabytes
)

// Options configures [Open].
type Options struct {
	// Prefix starts every key, unless the URL has a prefix parameter. The
	// default is "freshet:".
	Prefix string
}

// Check reports what is wrong with a URL, without using it.
func Check(url string) error {
	_, err := parse(url)
	return err
}

type settings struct {
	client *redis.Options
	prefix string
	label  backend.Label
}

func parse(raw string) (*settings, error) {
	u, err := backend.ParseURL(raw, "redis", "rediss")
	if err != nil {
		return nil, backend.Label{Name: "Redis store"}.Wrap(err)
	}
	query := u.Query()
	s := &settings{prefix: query.Get("prefix"), label: backend.LabelOf("Redis", u)}
	query.Del("prefix")
	u.RawQuery = query.Encode()
	s.client, err = redis.ParseURL(u.String())
	if err != nil {
		return nil, s.label.Wrap(err)
	}
	// A write whose answer was lost may have succeeded, so only the caller may
	// retry it. A note that was sent twice could also undo a later change.
	s.client.MaxRetries = -1
	s.client.DialerRetries = 1
	s.client.ContextTimeoutEnabled = true
	s.client.ReadTimeout = cmp.Or(s.client.ReadTimeout, ioTimeout)
	s.client.Protocol = 2
	s.client.DisableIdentity = true
	s.client.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	return s, nil
}

// Open connects to a server, such as redis://:password@host:6379/0, or with
// TLS, rediss://host. Besides prefix, the URL takes the parameters of
// [redis.ParseURL].
func Open(ctx context.Context, url string, opts *Options) (thread.Store, error) {
	opts = cmp.Or(opts, &Options{})
	s, err := parse(url)
	if err != nil {
		return nil, err
	}
	db := &database{client: redis.NewClient(s.client), prefix: cmp.Or(s.prefix, opts.Prefix, defaultPrefix)}
	stored, err := db.run(ctx, claimFormat, strconv.Itoa(formatVersion)).Text()
	if err == nil {
		err = backend.CheckFormat(stored, formatVersion)
	}
	if err != nil {
		return nil, s.label.Wrap(errors.Join(err, db.Close()))
	}
	return backend.NewBroadcaster(db, s.label), nil
}
