// Package store opens any of Freshet's thread stores by its URL:
//
//	none
//	memory
//	sqlite:PATH
//	postgres://user:password@host/database
//	redis://:password@host:6379/0
//	s3://bucket/prefix?endpoint=URL&region=NAME
//	kodo://AK:SK@bucket/prefix
//
// It links every driver. A program that needs only one can import that one's
// package instead.
package store

import (
	"context"
	"errors"
	"strings"

	"github.com/freshet-run/freshet/store/object"
	"github.com/freshet-run/freshet/store/postgres"
	"github.com/freshet-run/freshet/store/redis"
	"github.com/freshet-run/freshet/store/sqlite"
	"github.com/freshet-run/freshet/thread"
)

// Open opens the store that a URL names. No error of Open, or of the store,
// holds a password or a secret key.
func Open(ctx context.Context, url string) (thread.Store, error) {
	open, err := resolve(url)
	if err != nil {
		return nil, err
	}
	return open(ctx)
}

// Check reports what is wrong with a URL. It touches no network and no file.
func Check(url string) error {
	_, err := resolve(url)
	return err
}

type opener func(context.Context) (thread.Store, error)

// resolve checks a URL and returns the function that opens its store.
func resolve(url string) (opener, error) {
	switch url {
	case "none":
		return func(context.Context) (thread.Store, error) { return thread.NewNone(), nil }, nil
	case "memory":
		return func(context.Context) (thread.Store, error) { return thread.NewMemory(nil), nil }, nil
	}
	switch scheme, rest, _ := strings.Cut(url, ":"); scheme {
	case "sqlite":
		path := strings.TrimPrefix(rest, "//")
		return func(ctx context.Context) (thread.Store, error) { return sqlite.Open(ctx, path, nil) }, checkPath(path)
	case "postgres", "postgresql":
		return func(ctx context.Context) (thread.Store, error) { return postgres.Open(ctx, url, nil) }, postgres.Check(url)
	case "redis", "rediss":
		return func(ctx context.Context) (thread.Store, error) { return redis.Open(ctx, url, nil) }, redis.Check(url)
	case "s3", "kodo":
		return func(ctx context.Context) (thread.Store, error) { return object.Open(ctx, url, nil) }, object.Check(url)
	}
	// The error does not quote the URL, because any part of it could be a secret.
	return nil, errors.New("unknown kind of store: use none, memory, sqlite:PATH, or a URL that starts with postgres://, redis://, rediss://, s3:// or kodo://")
}

func checkPath(path string) error {
	switch path {
	case "":
		return errors.New("a SQLite store needs a path, as in sqlite:freshet.db")
	case ":memory:":
		return errors.New(`a SQLite store is always a file: for one in memory, use "memory"`)
	}
	return nil
}
