package server

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/thread"
)

// withThreads gives a handler the caller's threads in the store that ?store= names.
func (s *server) withThreads(next func(http.ResponseWriter, *request, *freshet.Threads) error) handler {
	return func(w http.ResponseWriter, r *request) error {
		name := r.URL.Query().Get("store")
		store := s.opts.Stores[name]
		if store == nil && name != "" && r.caller.Admin && s.opts.Inline != nil {
			store = s.opts.Inline.Stores()[name]
		}
		if store == nil && name != "" {
			return problemf(http.StatusNotFound, "there is no store named %q", name)
		}
		return next(w, r, r.visible(s.rt.Threads(store)))
	}
}

// storeName is empty for the runtime's own store.
func (o *Options) storeName(store thread.Store) string {
	name := nameIn(o.Stores, store)
	if name == "" && o.Inline != nil {
		name = nameIn(o.Inline.Stores(), store)
	}
	return name
}

func nameIn(stores map[string]thread.Store, store thread.Store) string {
	for name, named := range stores {
		if named == store {
			return name
		}
	}
	return ""
}

// threadURL returns the path and query of something in a thread.
func (o *Options) threadURL(store thread.Store, segments ...string) string {
	path := []string{"/v1/threads"}
	for _, segment := range segments {
		if segment = url.PathEscape(segment); segment == "." || segment == ".." {
			segment = strings.ReplaceAll(segment, ".", "%2E")
		}
		path = append(path, segment)
	}
	address := strings.Join(path, "/")
	if name := o.storeName(store); name != "" {
		address += "?store=" + url.QueryEscape(name)
	}
	return address
}

// MediaURL returns a [freshet.Options.MediaURL] for a server with these options
// that callers reach at baseURL.
func (o *Options) MediaURL(baseURL string) func(freshet.Media) (string, error) {
	return func(media freshet.Media) (string, error) {
		return strings.TrimSuffix(baseURL, "/") + o.threadURL(media.Store, media.ThreadID, "media", media.ID), nil
	}
}
