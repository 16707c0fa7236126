// Package jstool makes a tool of the body of a JavaScript function, such as
// "return args.net * 1.25".
//
// Each call runs in a new interpreter that has no file, network or process
// access. Its limits stop a function's mistakes and a model's absurd arguments.
// They are no defence against a hostile author, as the interpreter shares the
// memory of the process.
//
// Importing the package sets regexp2.DefaultMatchTimeout, unless it is set
// already: that is the only way to bound the interpreter's regular expressions.
package jstool

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/tool"
)

// DefaultTimeout is the Timeout of the tools that [New] returns.
const DefaultTimeout = 5 * time.Second

// Options are the optional settings of [New].
type Options struct {
	// Parameters is the JSON Schema of the arguments.
	Parameters jsontext.Value
	// File names the file that holds the source, for a [SyntaxError]. It is
	// not read.
	File string
	// Line is the line of File on which the source starts. The default is 1.
	Line int
}

// New compiles source, the body of an async function that can use args, state
// and user. A string that it returns is the result; anything else becomes
// JSON. Source that does not compile gives a [*SyntaxError].
//
// The tool is Idempotent unless the source mentions state.
func New(name, description, source string, opts *Options) (tool.Tool, error) {
	opts = cmp.Or(opts, &Options{})
	t := tool.Tool{
		Name:        name,
		Description: description,
		Parameters:  opts.Parameters,
		Timeout:     DefaultTimeout,
		Idempotent:  !strings.Contains(source, "state"),
		Revision:    fmt.Sprintf("%x", sha256.Sum256([]byte(source))),
	}
	if err := t.Validate(); err != nil {
		return tool.Tool{}, err
	}
	f, err := compile(source, opts.File, max(opts.Line, 1))
	if err != nil {
		return tool.Tool{}, fmt.Errorf("tool %s: %w", name, err)
	}
	t.Run = f.run
	return t, nil
}

// run works on a copy of the state, so that a slow or endless call holds up no
// other. If another call has changed the state by the time that this one has
// changes to keep, it runs again inside UpdateState. That is safe, because the
// function has no side effects.
func (f *function) run(ctx context.Context, call tool.Call) (string, error) {
	out, err := f.evaluate(ctx, call)
	if err != nil || out.changed == nil {
		return out.text, err
	}
	err = call.UpdateState(func(state map[string]any) (err error) {
		if !reflect.DeepEqual(state, out.read) {
			again := call
			again.Host = duringUpdate{state: state}
			out, err = f.evaluate(ctx, again)
		}
		if err == nil && out.changed != nil {
			clear(state)
			maps.Copy(state, out.changed)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return out.text, nil
}

// duringUpdate stands in for the Host, which must not be used inside UpdateState.
type duringUpdate struct {
	tool.Host
	state map[string]any
}

func (h duringUpdate) State() map[string]any { return h.state }
