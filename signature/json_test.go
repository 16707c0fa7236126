package signature_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet/signature"
)

// An outcome is what a parser made of a reply: its output or "!" and its error,
// and its deltas with the pieces of each text joined.
type outcome struct {
	Output string
	Deltas []string
}

type newParser func(func(signature.Delta)) *signature.Parser

func parseChunks(start newParser, chunks ...string) (o outcome) {
	var text *signature.Field
	p := start(func(d signature.Delta) {
		switch {
		case d.Value != nil:
			o.Deltas, text = append(o.Deltas, d.Field.Name+"="+string(d.Value)), nil
		case d.Field == text:
			o.Deltas[len(o.Deltas)-1] += d.Text
		default:
			o.Deltas, text = append(o.Deltas, d.Field.Name+":"+d.Text), d.Field
		}
	})
	for _, chunk := range chunks {
		p.Write(chunk)
	}
	out, err := p.Close()
	o.Output = string(out)
	if err != nil {
		o.Output = "!" + err.Error()
	}
	return o
}

// parseEverySplit parses a reply whole, in seeded pieces and cut at each byte, which must all agree.
func parseEverySplit(t *testing.T, start newParser, reply string) outcome {
	t.Helper()
	want := parseChunks(start, reply)
	var splits [][]string
	for i := range len(reply) {
		splits = append(splits, []string{reply[:i], reply[i:]})
	}
	random := rand.New(rand.NewPCG(7, uint64(len(reply))))
	for _, longest := range []int{1, 3, 9} {
		var chunks []string
		for rest := reply; rest != ""; {
			n := min(len(rest), 1+random.IntN(longest))
			chunks, rest = append(chunks, rest[:n]), rest[n:]
		}
		splits = append(splits, chunks)
	}
	for _, chunks := range splits {
		if diff := cmp.Diff(want, parseChunks(start, chunks...)); diff != "" {
			t.Fatalf("%q (-whole +split):\n%s", chunks, diff)
		}
	}
	return want
}

func matches(got, want string) bool {
	return got == want || want[0] == '!' && got[0] == '!' && strings.Contains(got, want[1:])
}

func TestJSONReplies(t *testing.T) {
	for _, c := range []struct{ outputs, reply, want string }{
		{scored, `{"reply":"Hello world","score":3}`, hello},
		{scored, "\r\n{\r\n \"Score\" : \"3\" ,\r\n \"x\": {\"reply\": [\"}\"]},\r\n \"reply\": \"Hello world\",\r\n}\r\nDone.", hello},
		{scored, "<think>{\"reply\": \"SECRET\"}</think>\n´´´json\n{\"reply\": \"Hello world\", \"score\": 3}\n´´´", hello},
		{scored, `Here: {"reply": "Hello world", "score": 3}`, hello},
		{scored, "Reply: Hello world\nScore: 3", hello},
		{"reply", `{"reply": "a\"\\\/\t\u00e9\ud83d\ude00😀 \ud83d \ud83d\ud83d\ude00\ude00"}`, `{"reply":"a\"\\/\té😀😀 � �😀�"}`},
		{scored, `{"reply": "a\nScore: 1", "score": 3}`, `{"reply":"a\nScore: 1","score":3}`},
		{"plan!, reply", `{"plan": "SECRET\nReply: SECRET", "reply": "a"}`, `{"reply":"a"}`},
		{"source:code", `{"source": "´´´py\n  a\n´´´"}`, `{"source":"  a"}`},
		{"aa?, bb?:number, cc?:date[], dd?:json, ee?", `{"aa": null, "bb": null, "cc": null, "dd": null, "ee": ""}`, `{"ee":""}`},
		{"aa?", `{}`, `{}`},
		{"doc:json", `{"doc": "a \"b\" é"}`, `{"doc":"a \"b\" é"}`},
		{"doc:object{ doc }", `{"doc": {"doc": "a"}}`, `{"doc":{"doc":"a"}}`},
		{people, `{"people": [{"name": "a", "age": null}, {"name": "],", "age": 3}]}`, `{"people":[{"name":"a"},{"name":"],","age":3}]}`},
		{`aa:class "low, high", bb:datetime, cc:dateRange`, `{"aa": "HIGH", "bb": "2027-01-02T11:00:00+01:00", "cc": ` + days + `}`, `{"aa":"high","bb":` + ten + `,"cc":` + days + `}`},
		{tags, `{"tags": []}`, `{"tags":[]}`},
		{tags, `{"tags": "a, b"}`, ab},
		{"sums:number[]", `{"sums":[1,250]}`, `{"sums":[1,250]}`},
		{"sums:number[]", `{"sums":[1,000]}`, `!"sums" must be a JSON array`},
		{tags, `{"tags": null}`, `!"tags" is missing`},
		{"reply", `{"answer": "a"}`, `!"reply" is missing`},
		{"aa:number(max 5)", `{"aa": 6}`, `!"aa" must be a number, at most 5`},
		{"aa:string(max 2)", `{"aa": "abc"}`, `!at most 2 characters`},
		{scored, `{"reply": "a", "reply": "b", "score": 3}`, "!written twice"},
		{scored, `{"reply": "say "hi" now", "score": 3}`, "!not one valid JSON object"},
		{scored, `{"reply": "a\d", "score": 3}`, "!not one valid JSON object"},
		{"reply, note?", `{"reply": "a"}, "note": "b"}`, "!not one valid JSON object"},
		{scored, `{"reply": "a", "score": 3`, "!ends before"},
	} {
		got := parseEverySplit(t, parse(t, "question -> "+c.outputs).NewJSONParser, ticks(c.reply))
		if !matches(got.Output, ticks(c.want)) || strings.Contains(fmt.Sprint(got), "SECRET") {
			t.Errorf("%s\n%q\n got %q\nwant %s", c.outputs, c.reply, got, c.want)
		}
	}
}

func TestJSONStreamsAsLabelsDo(t *testing.T) {
	s := parse(t, "question -> plan!, reply, tags:string[], score:number")
	for _, start := range []newParser{s.NewParser, s.NewJSONParser} {
		var got string
		p := start(func(d signature.Delta) { got += d.Text + string(d.Value) })
		for _, step := range [][2]string{
			{`{"plan": "think", "rep`, ""}, {`ly": "H`, "H"}, {`i \ud83d`, "i"}, {`\ude00\`, " 😀"}, {`"", "tags": ["a"`, `"`},
			{`, "b`, `["a"]`}, {`"], "score": 1`, `["b"]`}, {`2}`, "12"},
		} {
			got = ""
			p.Write(step[0])
			if got != step[1] {
				t.Errorf("%q emitted %q, want %q", step[0], got, step[1])
			}
		}
	}
}

func TestAnySplitOfJSONGivesTheSameFields(t *testing.T) {
	values := []string{
		`"a"`, `""`, `"null"`, `"n/a"`, `" é\ud83d\ude00\n"`, "\"\xe2\x82\"", `"\ud83d"`, `"` + "```go\\nx\\n```" + `"`, `"a\r\nb"`, `"\x"`, `"\u12"`,
		"null", "3", "-1.5e2", "true", "[]", `["a", "b,]"]`, "[1,\r\n2]", `[{"reply": "x"}]`, `{"score": 1}`, "[", `"`, "}",
	}
	names := []string{"plan", "reply", "Reply", "score", "tags", "source", "doc", "other"}
	random := rand.New(rand.NewPCG(3, 9))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	for _, text := range mixed {
		s := parse(t, text)
		for range 100 {
			var members []string
			for range random.IntN(4) {
				members = append(members, `"`+pick(names...)+`":`+pick("", " ")+pick(values...))
			}
			reply := pick("", "\n", "```json\n", "Sure: ") + "{" + strings.Join(members, pick(",", ",\n ")) + pick("}", "}", "}\n```", "")
			parseEverySplit(t, s.NewJSONParser, reply)
			parseEverySplit(t, s.NewParser, reply)
		}
	}
}

func TestCommaLists(t *testing.T) {
	for _, c := range []struct{ field, text, want string }{
		{"string[]", "charge, double, billing", `["charge","double","billing"]`},
		{"string[]", "charge,double", `["charge","double"]`},
		{"string[]", "a, b, and c\n\nHope that helps!", `["a","b","c"]`},
		{"string[]", "a, b,\nc", `["a","b","c"]`},
		{"string[]", `"Paris, France", Oslo (Norway, Europe), 27" screen, $1,250 refund`, `["Paris, France","Oslo (Norway, Europe)","27\" screen","$1,250 refund"]`},
		{"string[]", "收费、重复，账单", `["收费","重复","账单"]`},
		{"string[]", "\nParis, France\nOslo, Norway", `["Paris, France","Oslo, Norway"]`},
		{`class[] "bug, idea, other"`, "Bug, idea, and other", `["bug","idea","other"]`},
		{"boolean[]", "yes, false,true", `[true,false,true]`},
		{"number[]", "85,90,100", `[85,90,100]`},
		{"number[]", "1,250, 2, and 3.5.", `[1250,2,3.5]`},
		{"number[]", "1,250", "!must be a JSON array"},
		{"number[]", "1,250.", "!must be a JSON array"},
		{"number[]", "1,250,2,500", "!must be a JSON array"},
		{"number[]", "5,1,000", "!must be a JSON array"},
		{"date[]", "January 2, 2027, March 3, 2027,2027-04-05", `["2027-01-02","2027-03-03","2027-04-05"]`},
		{"datetime[]", "2027-01-02T10:00:00Z, January 2, 2027, 10:00", "[" + ten + "," + ten + "]"},
		{"dateRange[]", "2027-01-02 to 2027-01-03, January 2, 2027 to January 3, 2027", "[" + days + "," + days + "]"},
		{"url[]", "https://a.example/1,2, https://b.example,https://c.example", `["https://a.example/1,2","https://b.example","https://c.example"]`},
		{"object{ name }[]", `{"name": "a, b"}, {"name": "c"}`, `[{"name":"a, b"},{"name":"c"}]`},
		{"json[]", `1, "a", true`, `[1,"a",true]`},
	} {
		got, want := read(t, parse(t, "question -> items:"+c.field), "Items: "+c.text), c.want
		if want[0] != '!' {
			want = `{"items":` + want + "}"
		}
		if !matches(got, want) {
			t.Errorf("%s %q\n got %s\nwant %s", c.field, c.text, got, want)
		}
	}
}

func TestOutputSchemaAsksForInternalFieldsFirst(t *testing.T) {
	got := string(parse(t, "question -> speech:audio, score?:number(max 5), plan!").OutputSchema())
	want := `{"type":"object","properties":{"plan":{"type":"string"},"speech":{"type":"string","description":"The words to be spoken aloud"},` +
		`"score":{"type":"number","maximum":5}},"required":["plan","speech"],"additionalProperties":false}`
	if got != want {
		t.Errorf(" got %s\nwant %s", got, want)
	}
}
