package config

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/freshet-run/freshet/store"
	"github.com/freshet-run/freshet/thread"
)

const (
	maxPooledStores = 64
	pooledStoreIdle = 15 * time.Minute
	openTimeout     = 30 * time.Second
)

// selfContained checks the URL of a request's store. It adds every setting that
// the driver would otherwise take from the environment or the home folder.
func selfContained(raw string) (string, error) {
	if raw == "none" || raw == "memory" {
		return raw, nil
	}
	scheme, _, _ := strings.Cut(raw, "://")
	if !slices.Contains([]string{"postgres", "postgresql", "redis", "rediss", "s3", "kodo"}, scheme) {
		return "", errors.New("must be the name of one of the server's stores, none, memory, or a URL that starts with postgres://, redis://, rediss://, s3:// or kodo://")
	}
	if err := store.Check(raw); err != nil {
		return "", err
	}
	u, _ := url.Parse(raw) // Check has parsed it
	password, _ := u.User.Password()
	query := u.Query()
	fill := func(key, value string) { query.Set(key, cmp.Or(query.Get(key), value)) }
	switch {
	case scheme != "s3" && !strings.HasPrefix(scheme, "postgres"):
		return raw, nil
	case u.User.Username() == "" || password == "" || u.Hostname() == "":
		return "", fmt.Errorf("must have its own credentials, as in %s://NAME:SECRET@…", scheme)
	case scheme == "s3":
		fill("endpoint", "https://s3.amazonaws.com")
		fill("region", "us-east-1")
	default:
		allowed := []string{"sslmode", "search_path", "options", "application_name", "connect_timeout", "channel_binding"}
		for key := range query {
			if !slices.Contains(allowed, key) {
				return "", errors.New("may have only these parameters: " + strings.Join(allowed, ", "))
			}
		}
		fill("sslmode", "prefer")
		fill("port", cmp.Or(u.Port(), "5432"))
		fill("dbname", cmp.Or(strings.TrimPrefix(u.Path, "/"), u.User.Username()))
		for _, file := range []string{"passfile", "sslcert", "sslkey", "sslrootcert"} {
			fill(file, "")
		}
		// These are sent even when empty, which some poolers refuse.
		for variable, key := range map[string]string{"PGOPTIONS": "options", "PGAPPNAME": "application_name"} {
			if os.Getenv(variable) != "" {
				fill(key, "")
			}
		}
	}
	u.RawQuery = strings.ReplaceAll(query.Encode(), "+", "%20") // to PostgreSQL, a plus is a plus
	return u.String(), nil
}

// A storePool shares stores between the requests that give the same URL.
type storePool struct {
	mu     sync.Mutex
	stores map[string]*pooledStore
}

// The pool's mutex guards a pooledStore.
type pooledStore struct {
	name     string // random, since the URL is a secret
	open     func() (thread.Store, error)
	store    thread.Store // nil until it is open
	requests int          // how many are using it
	released time.Time
	idle     *time.Timer // closes it after pooledStoreIdle without a request
}

func (p *storePool) get(ctx context.Context, url string) (_ thread.Store, release func(), err error) {
	s, err := p.acquire(ctx, url)
	if err != nil {
		return nil, nil, err
	}
	opened, err := s.open()
	p.mu.Lock()
	defer p.mu.Unlock()
	if err != nil {
		p.drop(url, s)
		return nil, nil, err
	}
	s.store = opened
	return opened, func() { p.release(s) }, nil
}

// acquire counts a request as using the store at a URL, which may not be open yet.
func (p *storePool) acquire(ctx context.Context, url string) (*pooledStore, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if s := p.stores[url]; s != nil {
		s.requests++
		return s, nil
	}
	if len(p.stores) >= maxPooledStores && !p.dropOldest() {
		return nil, fmt.Errorf("requests are using %d stores, which is as many as the server opens", maxPooledStores)
	}
	s := &pooledStore{name: "inline-" + rand.Text(), requests: 1}
	s.open = sync.OnceValues(func() (thread.Store, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), openTimeout) // others may be waiting for it
		defer cancel()
		return store.Open(ctx, url)
	})
	s.idle = time.AfterFunc(pooledStoreIdle, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if s.canClose(url) {
			p.drop(url, s)
		}
	})
	p.stores[url] = s
	return s, nil
}

func (p *storePool) release(s *pooledStore) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.requests--
	s.released = time.Now()
	s.idle.Reset(pooledStoreIdle)
}

// canClose is never true of a store in memory, whose threads would be lost.
func (s *pooledStore) canClose(url string) bool {
	return s.requests == 0 && strings.Contains(url, "://")
}

func (p *storePool) dropOldest() bool {
	var oldest string
	for url, s := range p.stores {
		if s.canClose(url) && (oldest == "" || s.released.Before(p.stores[oldest].released)) {
			oldest = url
		}
	}
	if oldest != "" {
		p.drop(oldest, p.stores[oldest])
	}
	return oldest != ""
}

func (p *storePool) drop(url string, s *pooledStore) {
	if p.stores[url] != s {
		return
	}
	delete(p.stores, url)
	s.idle.Stop()
	if s.store != nil {
		go s.store.Close() // an error loses nothing, as every write has returned
	}
}

func (p *storePool) byName() map[string]thread.Store {
	p.mu.Lock()
	defer p.mu.Unlock()
	named := map[string]thread.Store{}
	for _, s := range p.stores {
		if s.store != nil {
			named[s.name] = s.store
		}
	}
	return named
}

func (p *storePool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for url, s := range p.stores {
		if s.requests == 0 {
			p.drop(url, s)
		}
	}
}
