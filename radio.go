package freshet

import (
	"sync"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// Besides this topic, each runtime and each tap has its id for one.
const releaseTopic = "released"

// A radio is a runtime's use of a store that passes messages. Those only save
// time: what one says, a note, a sweep or the log says a little later. So a nil
// radio, which does nothing, will do.
type radio struct {
	rt    *Runtime
	store thread.Store
	thread.Broadcaster

	mirrors sync.Map // by the id of their tap
}

func newRadio(rt *Runtime, store thread.Store) *radio {
	if broadcaster, ok := store.(thread.Broadcaster); ok {
		return &radio{rt: rt, store: store, Broadcaster: broadcaster}
	}
	return nil
}

// A call is a message to the owner of a run.
type call struct {
	Thread []byte // which, unlike JSON's text, may be any bytes
	Run    string // its signalName
	Cancel bool   `json:",omitzero"`
	// Tap asks for a mirror or for more of it, or with Close for no more.
	Tap   string `json:",omitzero"`
	Close bool   `json:",omitzero"`
}

func (r *radio) publish(topic string, message any) {
	if data, err := jsonx.Marshal(message); err == nil { // or else it is lost, as any may be
		r.Publish(topic, data)
	}
}

func (r *radio) call(threadID string, run *thread.Run, c call) {
	if r != nil {
		c.Thread, c.Run = []byte(threadID), signalName(threadID, run)
		r.publish(run.Lease.Owner, c)
	}
}

// tuneIn answers calls about this runtime's runs until tuneOut.
func (r *radio) tuneIn() (tuneOut func()) {
	if r == nil {
		return func() {}
	}
	return r.Subscribe(r.rt.id, func(message []byte) {
		var c call
		if jsonx.Unmarshal(message, &c) != nil {
			return
		}
		switch runner := r.rt.runnerOf(threadKey{r.store, string(c.Thread)}); {
		case runner == nil || signalName(runner.key.id, runner.state) != c.Run:
		case c.Cancel:
			runner.stop(errCancelled)
		default:
			r.answerTap(runner, c)
		}
	})
}

func (r *radio) announceRelease() {
	if r != nil {
		r.Publish(releaseTopic, nil)
	}
}

// onRelease calls hear whenever some runtime has released a run, until stop.
func (r *radio) onRelease(hear func()) (stop func()) {
	if r == nil {
		return func() {}
	}
	return r.Subscribe(releaseTopic, func([]byte) { hear() })
}
