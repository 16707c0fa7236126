package jstool

import (
	"fmt"
	"iter"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/dop251/goja"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
)

const (
	// maxLength bounds a string, in UTF-16 units, and an array.
	maxLength = 10_000_000
	// maxDepth bounds the nesting of calls, and of values that built-ins walk.
	maxDepth     = 1000
	matchTimeout = time.Second
)

var tooDeep = fmt.Sprintf("calls or values are nested more than %d deep", maxDepth)

func init() {
	if regexp2.DefaultMatchTimeout == math.MaxInt64 {
		regexp2.DefaultMatchTimeout = matchTimeout
	}
}

// A guard looks at a call of a built-in before it is made.
type guard func(s *sandbox, call *goja.FunctionCall, original builtin)

// guarded lists the built-ins that can ask for any amount of memory in one
// step, or recurse without running any JavaScript. goja bounds neither, and
// either would end the process. Each has its depth and its result checked,
// even if its guard is nil.
var guarded = []struct {
	object   string
	method   string
	guard    guard
	implicit bool // turning a value into a string calls it
}{
	{"String.prototype", "repeat", guardRepeat, false},
	{"String.prototype", "padStart", guardPad, false},
	{"String.prototype", "padEnd", guardPad, false},
	{"String.prototype", "concat", nil, false},
	{"String.prototype", "replace", guardReplace, false},
	{"String.prototype", "replaceAll", guardReplace, false},
	{"Array.prototype", "join", guardJoin, true},
	{"Array.prototype", "flat", guardFlat, false},
	{"Array.prototype", "fill", guardThis, false},
	{"Array.prototype", "concat", guardThis, false},
	{"Array.prototype", "toString", nil, false},
	{"Array.prototype", "toLocaleString", guardThis, false},
	{"Array", "from", guardFrom, false},
	{"Object.prototype", "toLocaleString", nil, false},
	{"Error.prototype", "toString", nil, true},
	{"JSON", "parse", guardParse, false},
	{"JSON", "stringify", guardStringify, false},
}

func (s *sandbox) addGuards() {
	json := s.vm.Get("JSON").(*goja.Object)
	s.parse = s.wrap(json.Get("parse"), guardParse)
	s.stringify = s.wrap(json.Get("stringify"), guardStringify)
	for _, g := range guarded {
		if g.implicit || s.reaches[g.method] {
			object := s.vm.GlobalObject()
			for name := range strings.SplitSeq(g.object, ".") {
				object = object.Get(name).(*goja.Object)
			}
			s.define(object, g.method, s.wrap(object.Get(g.method), g.guard))
		}
	}
	s.define(s.vm.GlobalObject(), stringHook, func(call goja.FunctionCall) goja.Value {
		s.checkLength(stringLength(call.Argument(0)))
		return call.Argument(0)
	})
	if !s.reaches["Array"] {
		return
	}
	s.define(s.vm.GlobalObject(), lengthHook, func(call goja.FunctionCall) goja.Value {
		if goja.IsNumber(call.Argument(0)) {
			s.checkLength(call.Argument(0).ToFloat())
		}
		return call.Argument(0)
	})
}

func (s *sandbox) wrap(method goja.Value, guard guard) builtin {
	original := method.Export().(builtin)
	return func(call goja.FunctionCall) goja.Value {
		s.depth++
		defer func() { s.depth-- }()
		s.checkDepth(s.depth)
		if guard != nil {
			guard(s, &call, original)
		}
		result := original(call)
		s.checkLength(stringLength(result))
		return result
	}
}

// checkDepth is also where a built-in that runs no JavaScript notices a stop.
func (s *sandbox) checkDepth(depth int) {
	if depth > maxDepth || s.stopped.Load() {
		s.throwRange(tooDeep)
	}
}

func (s *sandbox) checkLength(length float64) {
	if length > maxLength {
		s.throwRange(fmt.Sprintf("a string or an array would be longer than %d", maxLength))
	}
}

func (s *sandbox) throwRange(message string) {
	thrown, err := s.vm.New(s.vm.Get("RangeError"), s.vm.ToValue(message))
	if err != nil {
		panic(err)
	}
	panic(thrown)
}

// stringLength is 0 for any other kind of value.
func stringLength(value goja.Value) float64 {
	if text, ok := value.(goja.String); ok {
		return float64(text.Length())
	}
	return 0
}

// arrayLength is 0 for a value that is not like an array.
func arrayLength(value goja.Value) float64 {
	if object, ok := value.(*goja.Object); ok {
		if length := object.Get("length"); length != nil {
			return length.ToFloat()
		}
	}
	return 0
}

// items returns nothing for a value that is not an array, and nil for a hole.
func (s *sandbox) items(value goja.Value) iter.Seq[goja.Value] {
	return func(yield func(goja.Value) bool) {
		if array, ok := value.(*goja.Object); ok && array.ClassName() == "Array" {
			length := arrayLength(array)
			s.checkLength(length)
			for i := range int(length) {
				if !yield(array.Get(strconv.Itoa(i))) {
					return
				}
			}
		}
	}
}

func guardRepeat(s *sandbox, call *goja.FunctionCall, _ builtin) {
	s.checkLength(stringLength(call.This.ToString()) * call.Argument(0).ToFloat())
}

func guardPad(s *sandbox, call *goja.FunctionCall, _ builtin) {
	s.checkLength(call.Argument(0).ToFloat())
}

func guardThis(s *sandbox, call *goja.FunctionCall, _ builtin) {
	s.checkLength(arrayLength(call.This))
}

func guardFrom(s *sandbox, call *goja.FunctionCall, _ builtin) {
	s.checkLength(arrayLength(call.Argument(0)))
}

// guardReplace counts the matches first if there could be too many of them.
func guardReplace(s *sandbox, call *goja.FunctionCall, replace builtin) {
	each, total := stringLength(call.Argument(1)), 0.0
	if each*stringLength(call.This) <= maxLength {
		return
	}
	count := s.vm.ToValue(func(goja.FunctionCall) goja.Value {
		total += each
		s.checkLength(total)
		return s.vm.ToValue("")
	})
	replace(goja.FunctionCall{This: call.This, Arguments: []goja.Value{call.Argument(0), count}})
}

func guardJoin(s *sandbox, call *goja.FunctionCall, _ builtin) {
	total := (arrayLength(call.This) - 1) * max(1, stringLength(call.Argument(0)))
	for item := range s.items(call.This) {
		total += stringLength(item)
	}
	s.checkLength(total)
}

func guardFlat(s *sandbox, call *goja.FunctionCall, _ builtin) {
	levels, total := 1.0, 0.0
	if !goja.IsUndefined(call.Argument(0)) {
		levels = call.Argument(0).ToFloat()
	}
	var count func(value goja.Value, depth int)
	count = func(value goja.Value, depth int) {
		s.checkDepth(depth)
		for item := range s.items(value) {
			total++
			s.checkLength(total)
			if float64(depth) < levels {
				count(item, depth+1)
			}
		}
	}
	count(call.This, 0)
}

func guardParse(s *sandbox, call *goja.FunctionCall, _ builtin) {
	text := call.Argument(0).String()
	if strings.Count(text, "[")+strings.Count(text, "{") <= maxDepth {
		return
	}
	decoder := jsontext.NewDecoder(strings.NewReader(text), jsonx.Lenient)
	for {
		if _, err := decoder.ReadToken(); err != nil {
			return // the end, or a mistake that JSON.parse will report
		}
		s.checkDepth(decoder.StackDepth())
	}
}

// guardStringify follows JSON.stringify through a value by acting as its
// replacer. A list of keys in that place leaves no way to do so.
func guardStringify(s *sandbox, call *goja.FunctionCall, _ builtin) {
	replacer, hasReplacer := goja.AssertFunction(call.Argument(1))
	if _, isObject := call.Argument(1).(*goja.Object); isObject && !hasReplacer {
		return
	}
	var path []*goja.Object
	var total float64
	follow := s.vm.ToValue(func(member goja.FunctionCall) goja.Value {
		value := member.Argument(1)
		if hasReplacer {
			var err error
			value, err = replacer(member.This, member.Arguments...)
			if err != nil {
				panic(err)
			}
		}
		for len(path) > 0 && path[len(path)-1] != member.This {
			path = path[:len(path)-1]
		}
		if len(path) > 0 && path[len(path)-1].ClassName() != "Array" {
			total += stringLength(member.Argument(0))
		}
		if object, ok := value.(*goja.Object); ok {
			path = append(path, object)
			if object.ClassName() == "Array" {
				s.checkLength(arrayLength(object))
			}
		}
		total += stringLength(value) + 2
		s.checkDepth(len(path))
		s.checkLength(total)
		return value
	})
	call.Arguments = []goja.Value{call.Argument(0), follow, call.Argument(2)}
}
