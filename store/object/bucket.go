package object

import (
	"bytes"
	"context"
	"errors"
	"io"
	"iter"
	"net/http"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"
	"golang.org/x/sync/errgroup"
)

const (
	requestTimeout = time.Minute
	attempts       = 4
	parallelism    = 16
	maxListPage    = 1000
)

var (
	errMissing = errors.New("no such object")
	errExists  = errors.New("the object exists")
)

// A service makes single requests to a bucket.
type service interface {
	// put fails with errExists if createOnly is set and the key is taken.
	put(ctx context.Context, key string, body []byte, createOnly bool) error
	// get fails with errMissing if there is no such object.
	get(ctx context.Context, key string) (io.ReadCloser, error)
	// list returns the first limit objects with a prefix that sort after a key.
	list(ctx context.Context, prefix, after string, limit int) ([]object, error)
	// remove succeeds if there is no such object.
	remove(ctx context.Context, key string) error
}

type object struct {
	key      string
	size     int64
	modified time.Time
}

// A statusError is an error that the service answered with.
type statusError struct {
	error
	status int
}

// isPermanent reports whether another attempt would end with the same error.
func isPermanent(err error) bool {
	if r, ok := errors.AsType[statusError](err); ok {
		// S3 answers 409 while two conditional writes race. Kodo's own codes start at 600.
		busy := r.status == http.StatusRequestTimeout || r.status == http.StatusConflict || r.status == http.StatusTooManyRequests
		return !busy && r.status/100 != 5
	}
	return errors.Is(err, errMissing) || errors.Is(err, errExists)
}

// retry repeats a request that fails, unless its error is permanent.
func retry[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	pause := backoff.NewExponentialBackOff()
	pause.InitialInterval, pause.Multiplier = 50*time.Millisecond, 3
	return backoff.Retry(ctx, func() (T, error) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		result, err := request(ctx)
		if isPermanent(err) {
			err = backoff.Permanent(err)
		}
		return result, err
	}, backoff.WithBackOff(pause), backoff.WithMaxTries(attempts))
}

// each calls f for every index of a slice, several at once.
func each[T any](items []T, f func(i int, item T) error) error {
	var group errgroup.Group
	group.SetLimit(parallelism)
	for i, item := range items {
		group.Go(func() error { return f(i, item) })
	}
	return group.Wait()
}

// A bucket is the objects under a prefix. Its methods retry.
type bucket struct {
	service service
	prefix  string
}

func (b bucket) put(ctx context.Context, name string, body []byte) error {
	_, err := retry(ctx, func(ctx context.Context) (any, error) {
		return nil, b.service.put(ctx, b.prefix+name, body, false)
	})
	return err
}

// create fails with errExists if someone else has made the object. The body
// must be unique, so that an attempt whose answer was lost can be recognized.
func (b bucket) create(ctx context.Context, name string, body []byte) error {
	tries := 0
	_, err := retry(ctx, func(ctx context.Context) (any, error) {
		tries++
		return nil, b.service.put(ctx, b.prefix+name, body, true)
	})
	if tries > 1 && errors.Is(err, errExists) {
		if stored, err := b.read(ctx, name); err != nil || bytes.Equal(stored, body) {
			return err
		}
	}
	return err
}

func (b bucket) read(ctx context.Context, name string) ([]byte, error) {
	return b.readWith(ctx, name, io.ReadAll)
}

// readWith gets an object and passes its body to read, which may stop early.
func (b bucket) readWith(ctx context.Context, name string, read func(io.Reader) ([]byte, error)) ([]byte, error) {
	return retry(ctx, func(ctx context.Context) ([]byte, error) {
		body, err := b.service.get(ctx, b.prefix+name)
		if err != nil {
			return nil, err
		}
		defer body.Close()
		return read(body)
	})
}

func (b bucket) remove(ctx context.Context, name string) error {
	_, err := retry(ctx, func(ctx context.Context) (any, error) {
		return nil, b.service.remove(ctx, b.prefix+name)
	})
	return err
}

// pages lists the objects in a folder whose names sort after the given name. A
// folder may be any prefix. The keys that it yields do not include the folder.
func (b bucket) pages(ctx context.Context, folder, after string, size int) iter.Seq2[[]object, error] {
	prefix, size := b.prefix+folder, min(size, maxListPage)
	return func(yield func([]object, error) bool) {
		for after := after; ; {
			if after != "" {
				after = prefix + after
			}
			page, err := retry(ctx, func(ctx context.Context) ([]object, error) {
				return b.service.list(ctx, prefix, after, size)
			})
			for i := range page {
				page[i].key = strings.TrimPrefix(page[i].key, prefix)
				after = page[i].key
			}
			if len(page) == 0 && err == nil || !yield(page, err) || len(page) < size {
				return
			}
		}
	}
}
