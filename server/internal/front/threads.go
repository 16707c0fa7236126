package front

import (
	"net/http"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/storekey"
	"github.com/freshet-run/freshet/thread"
)

// Stores are the stores that have names.
type Stores struct {
	Named  map[string]thread.Store
	Inline func() map[string]thread.Store // those of inline agents, which only admins may name
}

// Name returns a store's name, or "" if it has none.
func (s Stores) Name(store thread.Store) string {
	for _, stores := range []map[string]thread.Store{s.Named, s.Inline()} {
		for name, named := range stores {
			if storekey.Of(named) == storekey.Of(store) {
				return name
			}
		}
	}
	return ""
}

// StoreName returns a store's name. See [Stores.Name].
func (r *Request) StoreName(store thread.Store) string { return r.front.Stores.Name(store) }

// Threads are the threads in one store as one request's caller may see them. Each method
// is like that of [freshet.Threads], and ends with the request.
type Threads struct {
	request *Request
	threads *freshet.Threads
}

// Threads returns the caller's threads in a store. Nil means the runtime's own.
func (r *Request) Threads(store thread.Store) *Threads {
	threads := r.front.rt.Threads(store)
	if !r.caller.Admin {
		threads = threads.OfUser(r.caller.ID)
	}
	return &Threads{r, threads}
}

// WithThreads gives next the caller's threads in the store that ?store= names.
func WithThreads(next func(*Request, *Threads) error) Handler {
	return func(r *Request) error {
		name := r.URL.Query().Get("store")
		store := r.front.Stores.Named[name]
		if store == nil && name != "" && r.caller.Admin {
			store = r.front.Stores.Inline()[name]
		}
		if store == nil && name != "" {
			return Problemf(http.StatusNotFound, "there is no store named %q", name)
		}
		return next(r, r.Threads(store))
	}
}

// List returns a page of threads, and the cursor of the next.
func (t *Threads) List(query thread.Query) ([]thread.Head, string, error) {
	return t.threads.List(t.request.Context(), query)
}

// Get returns a whole thread.
func (t *Threads) Get(id string) (*freshet.Thread, error) {
	whole, err := t.threads.Get(t.request.Context(), id)
	if err != nil {
		return nil, err
	}
	return t.request.view(whole.Hidden).thread(whole), nil
}

// Run returns a thread's run, or its latest if runID is empty.
func (t *Threads) Run(id, runID string) (*Run, error) {
	return t.request.screened(t.threads.Run(t.request.Context(), id, runID))
}

// Timeline returns the intervals of a thread's run, or of all its runs.
func (t *Threads) Timeline(id, runID string) ([]freshet.Interval, error) {
	intervals, err := t.threads.Timeline(t.request.Context(), id, runID)
	if !t.request.caller.Admin {
		for i := range intervals {
			intervals[i].Summary = "" // it may retell what a hidden tool returned
		}
	}
	return intervals, err
}

// Media returns a file that a tool generated.
func (t *Threads) Media(id, mediaID string) (mimeType string, data []byte, err error) {
	media, err := t.threads.Media(t.request.Context(), id, mediaID)
	if err != nil {
		return "", nil, err
	}
	return media.MIMEType, media.Data, nil
}

// Delete cancels a thread's run and erases the thread.
func (t *Threads) Delete(id string) error { return t.threads.Delete(t.request.Context(), id) }
