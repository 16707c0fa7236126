package tool_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/big"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
)

func ExampleFunc() {
	type trip struct {
		City   string   `json:"city" jsonschema:"Where to go"`
		Nights int      `json:"nights,omitzero"`
		With   []string `json:"with"`
	}
	book := tool.Func("book", "Book a trip", func(ctx context.Context, in trip) (string, error) {
		return fmt.Sprintf("%d nights in %s for %s", in.Nights, in.City, tool.CallFrom(ctx).User["id"]), nil
	})
	fmt.Println(book.Parameters)
	fmt.Println(book.Run(context.Background(), tool.Call{
		Arguments: []byte(`{"city":"Oslo","nights":2,"with":[]}`),
		User:      map[string]string{"id": "u7"},
	}))
	// Output:
	// {"type":"object","properties":{"city":{"type":"string","description":"Where to go"},"nights":{"type":"integer"},"with":{"type":"array","items":{"type":"string"}}},"required":["city","with"],"additionalProperties":false}
	// 2 nights in Oslo for u7 <nil>
}

func echo[In any]() tool.Tool {
	return tool.Func("echo", "", func(_ context.Context, in In) (In, error) { return in, nil })
}

// use calls a tool as the loop does.
func use(t tool.Tool, args string) string {
	err := t.CheckArguments([]byte(args))
	result := ""
	if err == nil {
		result, err = t.Run(context.Background(), tool.Call{Arguments: []byte(args)})
	}
	if err != nil {
		return "error: " + err.Error()
	}
	return result
}

func TestFuncDecodesWhatItsSchemaAccepts(t *testing.T) {
	type page struct{ Page int }
	type embedding struct {
		page
		Skipped func() `json:"-"`
	}
	type quoted struct {
		N int64 `json:",string"`
	}
	integer := echo[struct{ N int64 }]()
	for _, c := range []struct {
		tool       tool.Tool
		args, want string
	}{
		{echo[struct{ City string }](), `{"City":"Oslo"}`, `{"City":"Oslo"}`},
		{echo[struct{ City string }](), `{"city":"Oslo"}`, `error: City: is required; city: is not a known property`},
		{echo[*struct{ City *string }](), `{}`, `{"City":null}`},
		{echo[struct{ City *string }](), `{"City":null}`, `{"City":null}`},
		{echo[struct{}](), `{}`, `{}`},
		{integer, `{"N":7.0}`, `{"N":7}`},
		{integer, `{"N": -1.5e3 }`, `{"N":-1500}`},
		{integer, `{"N":9007199254740993}`, `{"N":9007199254740993}`},
		{integer, `{"N":9007199254740993.0}`, `{"N":9007199254740993}`},
		{integer, `{"N":7.5}`, `error: N: must be integer, not number`},
		{integer, `{"N":1e30}`, `error: N: value out of range`},
		{integer, `{"N":1e-999999}`, `error: N: invalid syntax`},
		{echo[struct{ N []uint8 }](), `{"N":"aGk="}`, `{"N":"aGk="}`},
		{echo[struct{ N []int }](), `{"N":[1.0,2,3e0]}`, `{"N":[1,2,3]}`},
		{echo[map[string]any](), `{"id":[9007199254740993],"a":0.5}`, `{"a":0.5,"id":[9007199254740993]}`},
		{echo[struct{ N *big.Int }](), `{"N":123456789012345678901234567890}`, `{"N":123456789012345678901234567890}`},
		{echo[struct{ D time.Duration }](), `{"D":"90s"}`, `{"D":"1m30s"}`},
		{echo[struct{ T time.Time }](), `{"T":"2027-01-02T10:00:00Z"}`, `{"T":"2027-01-02T10:00:00Z"}`},
		{echo[struct{ A netip.Addr }](), `{"A":"192.0.2.1"}`, `{"A":"192.0.2.1"}`},
		{echo[struct{ V jsontext.Value }](), `{"V":{"a":1.0}}`, `{"V":{"a":1.0}}`},
		{echo[embedding](), `{"Page":2}`, `{"Page":2}`},
		{echo[quoted](), `{"N":"12"}`, `{"N":"12"}`},
	} {
		if got := use(c.tool, c.args); got != c.want {
			t.Errorf("%s with %s\n got %s\nwant %s", c.tool.Parameters, c.args, got, c.want)
		}
	}
}

func TestFuncSchemasSuitProviders(t *testing.T) {
	for got, want := range map[string]string{
		string(echo[struct{}]().Parameters):        `"properties":{}`,
		string(echo[struct{ V any }]().Parameters): `"V":{"description":"Any JSON value"}`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("%s lacks %s", got, want)
		}
	}
}

func TestFuncPassesOnTheError(t *testing.T) {
	failing := tool.Func("fail", "", func(context.Context, struct{}) (int, error) { return 0, io.EOF })
	if _, err := failing.Run(t.Context(), tool.Call{}); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
}

func TestFuncPanicsOnABadDefinition(t *testing.T) {
	type tree struct{ Children []tree }
	type named struct {
		tool.Call `json:"call"`
	}
	for want, define := range map[string]func() tool.Tool{
		"struct or a map":   echo[string],
		"unsupported":       echo[struct{ C chan int }],
		"interface":         echo[struct{ R io.Reader }],
		"cycle":             echo[tree],
		"no exported field": echo[strings.Builder],
		"a Go name":         echo[named],
		"is nil":            func() tool.Tool { return tool.Func[struct{}, int]("f", "", nil) },
		"tool name": func() tool.Tool {
			return tool.Func("two words", "", func(context.Context, struct{}) (int, error) { return 0, nil })
		},
	} {
		t.Run(want, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, want) {
					t.Errorf("panic: %s", got)
				}
			}()
			define()
		})
	}
}

func BenchmarkFunc(b *testing.B) {
	lookup := echo[struct{ Q string }]()
	for b.Loop() {
		use(lookup, `{"Q":"umbrella"}`)
	}
}

func TestACallWorksWithoutAHost(t *testing.T) {
	call := tool.CallFrom(t.Context())
	call.Progress(tool.Progress{})
	call.Spent(llm.Origin{}, nil)
	err := errors.Join(call.Remember("note"), call.UpdateState(func(state map[string]any) error {
		state["a"] = 1
		return nil
	}))
	if _, saveErr := call.SaveMedia("image/png", nil); err != nil || saveErr == nil || len(call.State()) != 0 {
		t.Errorf("got %v, %v and %v", err, saveErr, call.State())
	}
}
