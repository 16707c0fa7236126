package jstool

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync/atomic"

	"github.com/dop251/goja"
	"github.com/dop251/goja/parser"
	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/tool"
)

// noResult is what the model reads when a function returns undefined.
const noResult = "The function returned no value."

var consoleMethods = []string{"log", "info", "warn", "error", "debug", "trace", "table", "dir", "assert", "time", "timeEnd"}

// A builtin is a function of goja's own, or one that stands in for it.
type builtin = func(goja.FunctionCall) goja.Value

// An outcome is what one run of a function leaves behind.
type outcome struct {
	text    string
	read    map[string]any // the state as the function found it, if it looked
	changed map[string]any // the state as the function left it, if that differs
}

// A sandbox is the interpreter of one run. Only stop may be called from
// another goroutine.
type sandbox struct {
	*function
	vm      *goja.Runtime
	stopped atomic.Bool
	depth   int // of guarded built-ins
	// parse and stringify are JSON's, taken before the function can replace them.
	parse, stringify builtin

	read  map[string]any
	state goja.Value

	thrown   goja.Value // by the last throw statement
	thrownAt []goja.StackFrame
}

func newSandbox(f *function) *sandbox {
	vm := goja.New()
	vm.SetMaxCallStackSize(maxDepth)
	vm.SetParserOptions(parser.WithDisableSourceMaps) // or a comment in eval's text could name a file to read
	return &sandbox{function: f, vm: vm}
}

func (s *sandbox) stop(reason error) {
	s.vm.Interrupt(reason)
	s.stopped.Store(true)
}

func (s *sandbox) run(call tool.Call) (out outcome, err error) {
	s.addGuards()
	s.addGlobals(call)
	body, err := s.vm.RunProgram(s.program)
	if err != nil {
		return out, s.explain(err)
	}
	start, _ := goja.AssertFunction(body)
	returned, err := start(goja.Undefined()) // also runs every job that promises queue
	if err != nil {
		return out, s.explain(err)
	}
	var promise *goja.Promise
	if returned.ExportType() == reflect.TypeOf(promise) {
		promise = returned.Export().(*goja.Promise)
		if promise.State() == goja.PromiseStatePending {
			return out, errors.New("the function waits for a promise that never settles")
		}
		returned = promise.Result()
	}
	err = s.try(func() {
		if promise != nil && promise.State() == goja.PromiseStateRejected {
			panic(returned)
		}
		out.text, out.changed = s.text(returned), s.changedState()
		out.read = s.read
	})
	return out, s.explain(err)
}

// try returns what f throws. Unlike goja's Try, it also returns an interrupt
// or a stack overflow, which any look at a value may bring through a getter.
func (s *sandbox) try(f func()) error {
	call, _ := goja.AssertFunction(s.vm.ToValue(func(goja.FunctionCall) goja.Value {
		f()
		return nil
	}))
	_, err := call(goja.Undefined())
	return err
}

func (s *sandbox) addGlobals(call tool.Call) {
	s.addLazy("args", new(goja.Value), func() goja.Value { return s.fromJSON(call.Arguments) })
	s.addLazy("user", new(goja.Value), func() goja.Value { return s.fromGo(call.User) })
	s.addLazy("state", &s.state, func() goja.Value {
		s.read = call.State()
		return s.fromGo(s.read)
	})
	s.addLazy("console", new(goja.Value), func() goja.Value {
		console, discard := s.vm.NewObject(), s.vm.ToValue(func(goja.FunctionCall) goja.Value { return goja.Undefined() })
		for _, name := range consoleMethods {
			s.define(console, name, discard)
		}
		return console
	})
	if !s.reaches["throw"] {
		return
	}
	s.define(s.vm.GlobalObject(), throwHook, func(call goja.FunctionCall) goja.Value {
		s.thrown, s.thrownAt = call.Argument(0), s.vm.CaptureCallStack(2, nil)
		return s.thrown
	})
}

// addLazy adds a global variable, kept in value, that is loaded on first use.
func (s *sandbox) addLazy(name string, value *goja.Value, load func() goja.Value) {
	if !s.reaches[name] {
		return
	}
	access := s.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		if *value == nil {
			*value = load()
		}
		if len(call.Arguments) > 0 {
			*value = call.Arguments[0]
		}
		return *value
	})
	_ = s.vm.GlobalObject().DefineAccessorProperty(name, access, access, goja.FLAG_FALSE, goja.FLAG_TRUE) // as in define
}

func (s *sandbox) define(object *goja.Object, name string, value any) {
	// Only a frozen object could refuse, and no script has had the chance.
	_ = object.DefineDataProperty(name, s.vm.ToValue(value), goja.FLAG_TRUE, goja.FLAG_TRUE, goja.FLAG_FALSE)
}

// fromGo copies value, so that the function gets plain objects and arrays and
// no handle on Go's memory.
func (s *sandbox) fromGo(value any) goja.Value {
	data, err := json.Marshal(value, jsonx.Lenient, json.Deterministic(true))
	if err != nil {
		panic(s.vm.NewGoError(err))
	}
	return s.fromJSON(data)
}

func (s *sandbox) fromJSON(data []byte) goja.Value {
	if len(data) == 0 {
		return s.vm.NewObject()
	}
	return s.parse(goja.FunctionCall{Arguments: []goja.Value{s.vm.ToValue(string(data))}})
}

// toJSON refuses what JSON.stringify would silently turn into {}.
func (s *sandbox) toJSON(value goja.Value) goja.Value {
	replacer := s.vm.ToValue(func(call goja.FunctionCall) goja.Value {
		if object, ok := call.Argument(1).(*goja.Object); ok {
			switch kind := fmt.Sprint(object.GetSymbol(goja.SymToStringTag)); kind {
			case "Map", "Set":
				panic(s.vm.NewTypeError("a %s has no JSON form; convert it with Array.from or Object.fromEntries", kind))
			case "Promise":
				panic(s.vm.NewTypeError("a Promise has no JSON form; await it"))
			}
		}
		return call.Argument(1)
	})
	return s.stringify(goja.FunctionCall{Arguments: []goja.Value{value, replacer}})
}

// text also spells out NaN and the infinities, which JSON would make null.
func (s *sandbox) text(value goja.Value) string {
	switch {
	case goja.IsUndefined(value):
		return noResult
	case goja.IsString(value), goja.IsNumber(value), goja.IsBigInt(value):
		return value.String()
	}
	text := s.toJSON(value)
	if goja.IsUndefined(text) {
		panic(s.vm.NewTypeError("a function or a symbol has no JSON form"))
	}
	return text.String()
}

func (s *sandbox) changedState() (state map[string]any) {
	if s.state == nil {
		return nil
	}
	if err := jsonx.Unmarshal([]byte(s.toJSON(s.state).String()), &state); err != nil || state == nil {
		panic(s.vm.NewTypeError("state must remain an object"))
	}
	if reflect.DeepEqual(state, s.read) {
		return nil
	}
	return state
}

// explain puts an error of goja's in plain words, with its line.
func (s *sandbox) explain(err error) error {
	var stack []goja.StackFrame
	if interrupt, ok := errors.AsType[*goja.InterruptedError](err); ok {
		err, stack = interrupt.Unwrap(), interrupt.Stack()
	} else if overflow, ok := errors.AsType[*goja.StackOverflowError](err); ok {
		err, stack = errors.New("RangeError: "+tooDeep), overflow.Stack()
	} else if exception, ok := errors.AsType[*goja.Exception](err); ok {
		stack = exception.Stack()
		if s.thrown != nil && s.thrown.SameAs(exception.Value()) {
			stack = s.thrownAt
		}
		err = errors.New(s.describe(exception.Value()))
	}
	for _, frame := range stack {
		if frame.SrcName() == programName {
			return fmt.Errorf("%w (line %d)", err, s.line(frame.Position().Line))
		}
	}
	return err
}

func (s *sandbox) describe(thrown goja.Value) string {
	text := "the function threw a value that cannot be shown"
	_ = s.try(func() { // if this throws too, the text above stands
		if object, ok := thrown.(*goja.Object); ok && object.ClassName() != "Error" {
			thrown = s.toJSON(thrown)
		}
		text = thrown.String()
	})
	if strings.HasPrefix(text, "RangeError: match timeout") {
		return fmt.Sprintf("RangeError: a regular expression took more than %v", matchTimeout)
	}
	return text
}
