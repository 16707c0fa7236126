package journal

import (
	"bytes"
	stdjson "encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/wI2L/jsondiff"

	"github.com/freshet-run/freshet/internal/jsonx"
)

// maxStateBytes bounds a thread's shared state, as JSON.
const maxStateBytes = 1 << 20

// State returns the thread's shared state, a JSON object.
func (v *View) State() (jsontext.Value, error) {
	if v.state == nil {
		v.state = jsontext.Value("{}")
	}
	if len(v.patches) == 0 {
		return v.state, nil
	}
	state, err := Patch(v.state, v.patches...)
	if err != nil {
		return nil, fmt.Errorf("the thread's state is damaged: %w", err)
	}
	v.state, v.patches = state, nil
	return v.state, nil
}

// Patch applies JSON Patches in one pass, since each pass costs the size of the state.
func Patch(state jsontext.Value, patches ...jsontext.Value) (jsontext.Value, error) {
	var all jsonpatch.Patch
	for _, data := range patches {
		patch, err := jsonpatch.DecodePatch(data)
		if err != nil {
			return nil, err
		}
		all = append(all, patch...)
	}
	return all.ApplyWithOptions(state, &jsonpatch.ApplyOptions{})
}

// StateChange returns the record that turns one state into another. It is a patch, so
// that the log grows with the changes alone. But a
// patch that does not apply would break the thread, and the libraries disagree
// on some keys, such as "". So it is tried first.
func StateChange(before, after jsontext.Value) *State {
	exactly := jsondiff.UnmarshalFunc(func(data []byte, v any) error {
		decoder := stdjson.NewDecoder(bytes.NewReader(data))
		decoder.UseNumber()
		return decoder.Decode(v)
	})
	operations, diffErr := jsondiff.CompareJSON(before, after, exactly)
	data, encodeErr := stdjson.Marshal(operations)
	patched, applyErr := Patch(before, data)
	exact := jsontext.CanonicalizeRawInts(false)
	if errors.Join(diffErr, encodeErr, applyErr, patched.Canonicalize(exact), after.Canonicalize(exact)) != nil || !bytes.Equal(patched, after) {
		return &State{Value: after}
	}
	return &State{Patch: data}
}

// EncodeState returns a state as it is stored, or says why it cannot be.
func EncodeState(state any) (jsontext.Value, error) {
	data, err := json.Marshal(state, jsonx.Lenient, json.Deterministic(true))
	if err != nil {
		return nil, fmt.Errorf("the state must be JSON: %w", err)
	}
	if len(data) > maxStateBytes {
		return nil, fmt.Errorf("the state would have %d bytes, and may have %d", len(data), maxStateBytes)
	}
	return data, nil
}
