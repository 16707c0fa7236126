// Package object keeps threads in a bucket: on S3 or a service like it, or on
// Qiniu Kodo through its native API.
//
// It needs one thing beyond put, get, list and delete: a put that fails if the
// object exists. [Open] tries that out, and refuses a service that ignores it.
// Every append is at least one request, so this is the slowest of the stores.
//
// The Kodo client is tested against a local stand-in, and has not met the live
// service.
package object

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/freshet-run/freshet/store/internal/backend"
	"github.com/freshet-run/freshet/thread"
)

const formatVersion = 1

// Options configures [Open].
type Options struct {
	// Transport makes the requests. The default keeps enough idle connections
	// for the requests that the store makes at once.
	Transport http.RoundTripper
}

// Check reports what is wrong with a URL, without using it.
func Check(url string) error {
	_, err := parse(url)
	return err
}

// Open opens the store at one of these URLs:
//
//	s3://[KEY:SECRET@]bucket[/prefix][?endpoint=URL&region=NAME]
//	kodo://AK:SK@bucket[/prefix][?region=NAME]
//
// Without a key, S3 takes its credentials from the AWS environment variables,
// the shared credentials file, or the role of the container or instance. Kodo
// asks the service for the bucket's hosts, apart from those that follow from
// region or are given as the parameters up, rs, rsf and download. Parameter uc
// says whom to ask.
func Open(ctx context.Context, url string, opts *Options) (thread.Store, error) {
	opts = cmp.Or(opts, &Options{})
	at, err := parse(url)
	if err != nil {
		return nil, err
	}
	own := &http.Transport{Proxy: http.ProxyFromEnvironment, MaxIdleConnsPerHost: 4 * parallelism, IdleConnTimeout: requestTimeout}
	db, err := open(ctx, at, cmp.Or[http.RoundTripper](opts.Transport, own))
	if err != nil {
		own.CloseIdleConnections()
		return nil, at.label.Wrap(err)
	}
	db.release = own.CloseIdleConnections
	return backend.NewStore(db, at.label), nil
}

func open(ctx context.Context, at *location, transport http.RoundTripper) (*database, error) {
	service, err := at.kind.connect(ctx, at, transport)
	if err != nil {
		return nil, err
	}
	b := bucket{service, at.prefix}
	if err := checkFormat(ctx, b); err != nil {
		return nil, err
	}
	running, err := lru.New[string, confirmed](maxConfirmed)
	db := &database{bucket: b, running: running}
	db.open, db.stop = context.WithCancel(context.Background())
	return db, err
}

// checkFormat creates the object that holds the format version, or checks the one
// that is there. Then it checks that the service refuses to create it again.
func checkFormat(ctx context.Context, b bucket) error {
	const name = "format"
	stored, err := b.read(ctx, name)
	version, _, _ := strings.Cut(string(stored), "\n")
	// Each body is unique, because Kodo accepts a second put of the same bytes.
	mark := func() []byte { return []byte(version + "\n" + rand.Text()) }
	if errors.Is(err, errMissing) {
		version = strconv.Itoa(formatVersion)
		err = b.create(ctx, name, mark())
		if errors.Is(err, errExists) {
			err = nil
		}
	}
	if err := cmp.Or(err, backend.CheckFormat(version, formatVersion)); err != nil {
		return err
	}
	switch err := b.create(ctx, name, mark()); {
	case err == nil:
		return errors.New("the service overwrote an object that it was told only to create, so two writers could corrupt a thread; use a service with conditional writes, or another store")
	case !errors.Is(err, errExists):
		return err
	}
	return nil
}

// A kind is what a URL's scheme stands for.
type kind struct {
	name          string
	defaultPrefix string
	needsKeys     bool
	hosts         []string // the URL's parameters that name a host
	connect       func(context.Context, *location, http.RoundTripper) (service, error)
}

var kinds = map[string]kind{
	"s3":   {"S3", "freshet", false, []string{"endpoint"}, connectS3},
	"kodo": {"Kodo", "n8n-threads", true, []string{"uc", "up", "rs", "rsf", "download"}, connectKodo},
}

// A location is a parsed URL.
type location struct {
	kind                 kind
	label                backend.Label
	accessKey, secretKey string
	bucket, prefix       string
	region               string
	hosts                map[string]*url.URL
}

func parse(raw string) (*location, error) {
	u, err := backend.ParseURL(raw, "s3", "kodo")
	if err != nil {
		return nil, backend.Label{Name: "object store"}.Wrap(err)
	}
	if u.Host == "" || strings.Contains(u.Host, ":") {
		// What follows a colon may be a secret key that lacks its "@bucket".
		return nil, fmt.Errorf("object store: the URL needs a bucket's name, as in %s://KEY:SECRET@bucket/prefix; a service's address goes in a parameter", u.Scheme)
	}
	at := &location{kind: kinds[u.Scheme], accessKey: u.User.Username(), bucket: u.Host, hosts: map[string]*url.URL{}}
	at.secretKey, _ = u.User.Password()
	at.label = backend.LabelOf(at.kind.name, u)
	at.prefix = cmp.Or(strings.Trim(u.Path, "/"), at.kind.defaultPrefix) + "/"
	if (at.kind.needsKeys || u.User != nil) && (at.accessKey == "" || at.secretKey == "") {
		return nil, at.label.Wrap(fmt.Errorf("the URL needs both keys, as in %s://KEY:SECRET@bucket/prefix", u.Scheme))
	}
	if err := at.setParameters(u.Query()); err != nil {
		return nil, at.label.Wrap(err)
	}
	return at, nil
}

func (at *location) setParameters(query url.Values) error {
	at.region = query.Get("region")
	if strings.Trim(at.region, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_") != "" {
		return errors.New(`a region's name has only letters, digits, "-" and "_"`)
	}
	query.Del("region")
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(at.kind.hosts, name) {
			return fmt.Errorf("unknown parameter %.20q: the URL takes region, %s", name, strings.Join(at.kind.hosts, ", "))
		}
		at.hosts[name] = parseHost(query.Get(name))
		if at.hosts[name] == nil {
			return fmt.Errorf("%s must be a host, or a URL such as http://127.0.0.1:9000 with no path", name)
		}
	}
	return nil
}

// parseHost returns the URL of a host, by default over HTTPS, or nil.
func parseHost(host string) *url.URL {
	if !strings.Contains(host, "://") {
		host = "https://" + host
	}
	u, err := backend.ParseURL(strings.TrimSuffix(host, "/"), "http", "https")
	if err != nil || u.Host == "" || u.User != nil || u.Path != "" || u.RawQuery != "" {
		return nil
	}
	return u
}
