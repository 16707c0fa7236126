// Package webhook posts a run's AG-UI events to a URL.
package webhook

import (
	"cmp"
	"context"
	"errors"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
)

// A Webhook is a [freshet.Observer] that delivers to one URL.
type Webhook struct {
	opts     Options
	receiver *receiver
}

// New returns a webhook, or a [*freshet.SettingError]. It opens nothing. opts
// may be nil.
func New(url string, opts *Options) (*Webhook, error) {
	w := &Webhook{opts: cmp.Or(opts, &Options{}).withDefaults()}
	var err error
	if w.receiver, err = newReceiver(url, &w.opts); err != nil {
		return nil, err
	}
	if err := w.opts.check(); err != nil {
		return nil, err
	}
	return w, nil
}

// Observe implements [freshet.Observer].
func (w *Webhook) Observe(context.Context, *freshet.Run, []agui.Event) (freshet.Observation, error) {
	return nil, errors.New("webhook delivery is not built yet")
}

// Report implements [freshet.Observer].
func (w *Webhook) Report(context.Context, *freshet.Run) *freshet.Streaming { return nil }
