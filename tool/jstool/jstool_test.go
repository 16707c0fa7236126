package jstool_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/jstool"
)

// A host keeps the state as JSON, and counts the turns taken.
type host struct {
	tool.Host
	mu        sync.Mutex
	state     string
	turns     int
	afterRead func()
}

func (h *host) decoded() (state map[string]any) {
	if err := json.Unmarshal([]byte(h.state), &state); err != nil {
		panic(err)
	}
	return state
}

func (h *host) State() map[string]any {
	if h.afterRead != nil {
		defer h.afterRead()
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.decoded()
}

func (h *host) UpdateState(change func(map[string]any) error) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.turns++
	state := h.decoded()
	if err := change(state); err != nil {
		return err
	}
	data, err := json.Marshal(state, json.Deterministic(true))
	h.state = string(data)
	return err
}

func compile(t testing.TB, source string) tool.Tool {
	t.Helper()
	f, err := jstool.New("f", "", source, nil)
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func call(h tool.Host) tool.Call {
	return tool.Call{Arguments: []byte(`{"net":80,"tags":["b","a"],"state":"Ohio"}`), User: map[string]string{"id": "u7"}, Host: h}
}

func TestResults(t *testing.T) {
	for source, want := range map[string]string{
		`return args.net * 1.25`:                              "100",
		"return `Hej ${user.id} 😀` // comment":                "Hej u7 😀",
		`return {z: args.tags.sort(), a: null}`:               `{"z":["a","b"],"a":null}`,
		`return [new Date(0), Array.isArray(args.tags)]`:      `["1970-01-01T00:00:00.000Z",true]`,
		`return await Promise.all([1, (async () => 2)()])`:    "[1,2]",
		`return Promise.resolve(1).then(n => n + n)`:          "2",
		`console.log("x"); console.error({}); return true`:    "true",
		`const {state} = args, user = 1; return state + user`: "Ohio1",
		`return 0 / 0`:         "NaN",
		`return 2n ** 64n`:     "18446744073709551616",
		`return null`:          "null",
		`return ""`:            "",
		`const net = args.net`: "The function returned no value.",
		`function f(n) { return n ? n + f(n - 1) : 0 }; return f(900)`:   "405450",
		`return /(?<=\$)\d+/.exec("cost $42")[0]`:                        "42",
		`try { "x".repeat(1e9) } catch (e) { return e.name }`:            "RangeError",
		`return [typeof require, typeof process, typeof fetch].join("")`: "undefinedundefinedundefined",

		// What is guarded or rewritten still does its usual work.
		`return "ab".repeat(2).padStart(5, "-").concat("!").replaceAll("a", "$&$&")`:                 "-aabaab!",
		`return "ab".repeat(1e4).replace(/^a/g, "x".repeat(1e4)).length`:                             "29999",
		`return [Array(2).fill(0), Array(...[1]).length, Array.from("ab"), [[1, [2]]].flat()]`:       `[[0,0],1,["a","b"],[1,[2]]]`,
		`const a = [1]; a.push(a); return a + "|" + new Uint8Array(2)`:                               "1,|0,0",
		`return JSON.stringify({a: 1, b: 2}, (k, v) => k == "a" ? undefined : v, 1)`:                 "{\n \"b\": 2\n}",
		`return JSON.stringify({a: 1, b: 2}, ["a"]) + JSON.parse("[1]", (k, v) => k ? v + v : v)`:    `{"a":1}2`,
		`return JSON.parse(JSON.stringify(Array(2000).fill([{}]))).length`:                           "2000",
		"var a = 'x', {b = a + a} = {}; a += await b; return String.raw`${a}\\n` + ({[a + b]: 1}).y": `xxx\nundefined`,
		`class A { n = args.net + args.net; m = x => x + this.n }; return new A().m("n=")`:           "n=160",
	} {
		if got, err := compile(t, source).Run(t.Context(), call(nil)); got != want || err != nil {
			t.Errorf("%s\n got %q, %v\nwant %q", source, got, err, want)
		}
	}
}

func TestErrors(t *testing.T) {
	const long, deep = "longer than 10000000", "nested more than 1000 deep"
	for source, want := range map[string]string{
		"\nthrow new Error('no stock')":                   "Error: no stock (line 2)",
		"await 1\n\nthrow 'no stock'":                     "no stock (line 3)",
		"throw {code: 7}":                                 `{"code":7} (line 1)`,
		"const f = () =>\n args.a.b\nreturn f()":          "TypeError: Cannot read property 'b' of undefined (line 2)",
		"return Promise.reject(new Error('no'))":          "Error: no (line 1)",
		"await new Promise(() => {})":                     "never settles",
		"const a = {}; a.a = a; return a":                 "circular",
		"return {a: new Set([1])}":                        "a Set has no JSON form",
		"return [1].map(async n => n)":                    "await it",
		"return () => 1":                                  "no JSON form",
		"throw {toJSON() { throw this }}":                 "cannot be shown",
		"return /^(a+)+$/.test('a'.repeat(50) + '!')":     "a regular expression took more than 1s (line 1)",
		"return 'a'.repeat(50).replace(/(a+)+\\1b/g, '')": "a regular expression took more than 1s (line 1)",

		"const f = () => f(); f()":                                               deep + " (line 1)",
		"const f = async () => await f(); await f()":                             deep,
		"const f = () => [1].map(f); f()":                                        deep,
		"return String({toString() { return String(this) }})":                    deep,
		"return {toJSON() { return JSON.stringify(this) }}":                      deep,
		"const f = () => ({toJSON: () => [f()]}); return f()":                    deep,
		"return {get a() { return this.a }}":                                     deep,
		"const e = new Error(); e.message = e; return '' + e":                    deep,
		"const a = []; a.join = a.toString; return '' + a":                       deep,
		"const a = []; a.push(a); return a.flat(Infinity)":                       deep,
		"let a = []; for (let i = 0; i < 5000; i++) a = [a]; return a":           deep,
		"let a = []; for (let i = 0; i < 5000; i++) a = [a]; return a.join()":    deep,
		"return JSON.parse('['.repeat(1e6))":                                     deep,
		"return 'x'.repeat(1e9)":                                                 long + " (line 1)",
		"return 'x'['rep' + 'eat'](1e9)":                                         long,
		"return ''.padEnd(1e12)":                                                 long,
		"let s = 'x'\nfor (;;) s += s":                                           long + " (line 2)",
		"let s = 'x'; for (let i = 0; i < 40; i++) s = s + s; return s":          long,
		"let s = 'x'; for (;;) s = `${s}${s}`":                                   long,
		"const f = s => s + s; let s = 'x'; for (;;) s = f(s)":                   long,
		"let s = 'x'; for (;;) s = s.concat(s)":                                  long,
		"const s = 'x'.repeat(1e5); return s.replaceAll('x', s)":                 long,
		"return Array(1e4).fill('x'.repeat(1e6)).join('')":                       long,
		"return Array(1e4).fill('x'.repeat(1e6))":                                long,
		"return [...Array(1e9).keys()]":                                          long,
		"return Array.from({length: 1e9})":                                       long,
		"return new Float64Array(1e10)":                                          long,
		"const a = []; a.length = 1e9; a.fill(0)":                                long,
		"const a = []; a[4e9] = 1; return a":                                     long,
		"const a = []; for (;;) a.push('x'.repeat(100).repeat(1e4))":             "more than 128 MiB of memory",
		"let a = Array(1000).fill(0); for (;;) try { a = [...a, ...a] } catch{}": "more than 128 MiB of memory",
	} {
		t.Run(source, func(t *testing.T) {
			runtime.GC() // the limit on memory counts from the last collection
			if got, err := compile(t, source).Run(t.Context(), call(nil)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %.80q, %v; want an error with %q", got, err, want)
			}
		})
	}
}

func TestTimeout(t *testing.T) {
	for _, source := range []string{
		"for (;;) {}",
		"for (;;) try { for (;;) {} } catch {} finally { continue }",
		"for (;;) await 1",
		"return {toJSON() { for (;;) {} }}",
		"throw {get a() { for (;;) {} }}",
		"state.n = 1; for (;;) {}",
	} {
		ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
		h := &host{state: "{}"}
		_, err := compile(t, source).Run(ctx, call(h))
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "ran out of time") || h.turns != 0 {
			t.Errorf("%s: got %v after %d turns", source, err, h.turns)
		}
	}
}

func TestSyntaxErrors(t *testing.T) {
	for source, want := range map[string]string{
		"return 1 +* 2":               "freshet.yaml:10: SyntaxError: Unexpected token *",
		"let a\r\n\r\nlet b = ;\r\n":  "freshet.yaml:12: SyntaxError: Unexpected token ;",
		"let a\nlet a":                "freshet.yaml:11: SyntaxError: Identifier 'a' has already been declared",
		"\nreturn /(/":                "freshet.yaml:11: SyntaxError: Invalid regular expression",
		"if (args.a) {\n  return 1\n": "freshet.yaml:11: SyntaxError: Unexpected end",
		"}); (function () {":          "closes more than",
		"function main(args) {}":      "only defines a function",
		"args.net * 1.25":             `start it with "return"`,
		"args => args.net":            "only defines a function",
		" \n":                         "empty",
		strings.Repeat("(", 1<<20):    "larger than 256 KiB",
	} {
		_, err := jstool.New("f", "", source, &jstool.Options{File: "freshet.yaml", Line: 10})
		if _, ok := errors.AsType[*jstool.SyntaxError](err); !ok || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %q", source, err, want)
		}
	}
}

func TestCallsAreIsolated(t *testing.T) {
	f := compile(t, `
		const seen = [typeof leak, ({}).leak, /a/g.lastIndex, user.id, JSON.stringify(1)].join()
		leak = Object.prototype.leak = user.id = 1
		JSON.stringify = () => "replaced"
		return [seen]`)
	shared := call(nil)
	for range 2 {
		if got, err := f.Run(t.Context(), shared); got != `["undefined,,0,u7,1"]` {
			t.Errorf("got %s, %v", got, err)
		}
	}
}

func TestSourceMapsAreNotRead(t *testing.T) {
	path := filepath.Join(t.TempDir(), "bad.map")
	if err := os.WriteFile(path, []byte("reading this would be an error"), 0o600); err != nil {
		t.Fatal(err)
	}
	comment := "\n//# sourceMappingURL=file://" + filepath.ToSlash(path)
	for _, source := range []string{"return 1" + comment, fmt.Sprintf("return eval(%q)", "1"+comment)} {
		if got, err := compile(t, source).Run(t.Context(), call(nil)); got != "1" {
			t.Errorf("%q: got %q, %v", source, got, err)
		}
	}
}

func TestState(t *testing.T) {
	const before = `{"cart":["tea"],"n":1.5}`
	for _, c := range []struct {
		source, after string
		fails         bool
	}{
		{`state.cart.push({id: 7}); delete state.n`, `{"cart":["tea",{"id":7}]}`, false},
		{`await 1; state = {n: state.n * 2}`, `{"n":3}`, false},
		{`state = {}`, `{}`, false},
		{`return state.cart`, before, false},
		{`return args.net`, before, false},
		{`state.n = 2; throw "no"`, before, true},
		{`state.n = 2; return new Map()`, before, true},
		{`state.self = state`, before, true},
		{`state = [1]`, before, true},
		{`state = null`, before, true},
	} {
		h := &host{state: before}
		_, err := compile(t, c.source).Run(t.Context(), call(h))
		if h.state != c.after || (err != nil) != c.fails || (h.turns > 0) != (c.after != before) {
			t.Errorf("%s: state %s after %d turns, error %v", c.source, h.state, h.turns, err)
		}
	}
}

func TestParallelCallsLoseNoUpdate(t *testing.T) {
	const calls = 50
	var readers, all sync.WaitGroup
	readers.Add(calls)
	h := &host{state: "{}", afterRead: func() { readers.Done(); readers.Wait() }} // all start from one state
	f := compile(t, `return state.n = (state.n ?? 0) + 1`)
	var results sync.Map
	for range calls {
		all.Go(func() {
			got, err := f.Run(t.Context(), call(h))
			if _, twice := results.LoadOrStore(got, true); twice || err != nil {
				t.Errorf("got %q (given twice: %t), %v", got, twice, err)
			}
		})
	}
	all.Wait()
	if h.state != `{"n":50}` {
		t.Errorf("state is %s", h.state)
	}
}

func TestDefinition(t *testing.T) {
	pure, stateful := compile(t, "return 1"), compile(t, "state.n++")
	if !pure.Idempotent || stateful.Idempotent || pure.Timeout != jstool.DefaultTimeout {
		t.Errorf("got %+v and %+v", pure, stateful)
	}
	if pure.Revision == stateful.Revision || pure.Revision != compile(t, "return 1").Revision {
		t.Error("Revision does not follow the source")
	}
}

func BenchmarkCall(b *testing.B) {
	for name, source := range map[string]string{
		"number": "return args.net * 1.25",
		"object": "return {gross: args.net * 1.25, by: user.id}",
		"state":  "return state.n = (state.n ?? 0) + 1",
	} {
		b.Run(name, func(b *testing.B) {
			f, c := compile(b, source), call(&host{state: "{}"})
			b.ReportAllocs()
			for b.Loop() {
				if _, err := f.Run(b.Context(), c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func ExampleNew() {
	vat, err := jstool.New("vat", "Add VAT to a net price", "return args.net * 1.25", nil)
	if err != nil {
		panic(err)
	}
	fmt.Println(vat.Run(context.Background(), tool.Call{Arguments: []byte(`{"net": 80}`)}))
	// Output: 100 <nil>
}
