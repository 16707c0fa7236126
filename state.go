package freshet

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"maps"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/wI2L/jsondiff"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/thread"
)

// MaxStateBytes bounds a thread's shared state, as JSON.
const MaxStateBytes = 1 << 20

func (h *host) State() map[string]any {
	state := map[string]any{}
	_ = jsonx.Unmarshal(h.inv.run.sharedState(), &state) // it is always an object
	return state
}

func (h *host) UpdateState(change func(map[string]any) error) error {
	r := h.inv.run
	r.stateTurn.Lock()
	defer r.stateTurn.Unlock()
	state := h.State()
	before, err := encodeState(state)
	if err != nil {
		return err
	}
	if err := change(state); err != nil {
		return err
	}
	after, err := encodeState(state)
	if err != nil || bytes.Equal(before, after) {
		return err
	}
	return h.commit(thread.Record{State: stateChange(before, after)})
}

// stateChange is a patch, so that the log grows with the changes alone. But a
// patch that does not apply would break the thread, and the libraries disagree
// on some keys, such as "". So it is tried first.
func stateChange(before, after jsontext.Value) *thread.State {
	exactly := jsondiff.UnmarshalFunc(func(data []byte, v any) error {
		decoder := stdjson.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		return decoder.Decode(v)
	})
	operations, diffErr := jsondiff.CompareJSON(before, after, exactly)
	data, encodeErr := stdjson.Marshal(operations)
	patched, applyErr := thread.Patch(before, data)
	exact := jsontext.CanonicalizeRawInts(false)
	if errors.Join(diffErr, encodeErr, applyErr, patched.Canonicalize(exact), after.Canonicalize(exact)) != nil || !bytes.Equal(patched, after) {
		return &thread.State{Value: after}
	}
	return &thread.State{Patch: data}
}

func (r *runner) sharedState() jsontext.Value {
	r.mu.Lock()
	defer r.mu.Unlock()
	state, _ := r.log.State() // a run whose state is damaged does not start
	return state
}

func encodeState(state any) (jsontext.Value, error) {
	data, err := json.Marshal(state, jsonx.Lenient, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("the state must be JSON: %w", err)
	}
	if len(data) > MaxStateBytes {
		return nil, fmt.Errorf("the state would have %d bytes, and may have %d", len(data), MaxStateBytes)
	}
	return data, nil
}

// stageState takes in the state that an input brings, where that counts. It
// returns the thread's state if the caller needs a snapshot of it.
func stageState(log *thread.Log, agent *Agent, in *Input, isNew bool) (jsontext.Value, error) {
	state, err := log.State()
	if err != nil {
		return nil, err
	}
	isCopy := len(in.Messages) > 0
	var given map[string]jsontext.Value
	malformed := len(in.State) > 0 && jsonx.Unmarshal(in.State, &given) != nil
	if malformed && !isCopy {
		return nil, invalidInput("state must be a JSON object")
	}
	// An empty state is what a client sends that has just loaded; it erases nothing.
	if len(given) > 0 && (!isCopy || isNew || agent.History == HistoryClient) {
		members := map[string]jsontext.Value{}
		if !isCopy {
			_ = jsonx.Unmarshal(state, &members) // it is always an object
		}
		maps.Copy(members, given)
		changed, err := encodeState(members)
		if err != nil {
			return nil, invalidInput("%v", err)
		}
		if !bytes.Equal(changed, state) {
			log.Add(thread.Record{State: &thread.State{Value: changed}})
			return nil, nil // the record makes its own snapshot
		}
	}
	if len(given) == 0 && !malformed && string(state) == "{}" {
		return nil, nil
	}
	return state, nil
}
