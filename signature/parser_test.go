package signature_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/jsonx"
	"github.com/freshet-run/freshet/signature"
)

func ticks(s string) string { return strings.ReplaceAll(s, "´", "`") }

// stream parses a reply. It returns the output, or "!" and the error, and each
// field's joined deltas, having checked that they make up the output.
func stream(t testing.TB, s *signature.Signature, chunks ...string) (string, map[string]string) {
	t.Helper()
	joined := map[string]string{}
	p := s.NewParser(func(d signature.Delta) {
		if d.Field.Internal || (d.Text == "") == (d.Value == nil) || !utf8.ValidString(d.Text) {
			t.Fatalf("%q: bad delta %+v", chunks, d)
		}
		joined[d.Field.Name] += d.Text + string(d.Value)
		if so := joined[d.Field.Name]; d.Field.Array && len(so) > len(d.Value) {
			joined[d.Field.Name] = so[:len(so)-len(d.Value)-1] + "," + string(d.Value[1:])
		}
	})
	for _, chunk := range chunks {
		p.Write(chunk)
	}
	out, err := p.Close()
	if err != nil {
		return "!" + err.Error(), joined
	}
	var values map[string]jsontext.Value
	if err := jsonx.Unmarshal(out, &values); err != nil {
		t.Fatalf("%q: %v", chunks, err)
	}
	for _, f := range s.Outputs {
		want := string(values[f.Name])
		if want != "" && !f.Array && (f.Type == signature.String || f.Type == signature.Code) {
			_ = jsonx.Unmarshal(values[f.Name], &want)
		}
		if joined[f.Name] != want {
			t.Fatalf("%q: the deltas of %s make %q, but it is %q", chunks, f.Name, joined[f.Name], want)
		}
	}
	return string(out), joined
}

// read parses a reply whole, byte by byte and in seeded pieces, which must all agree.
func read(t testing.TB, s *signature.Signature, reply string) string {
	t.Helper()
	want, wantJoined := stream(t, s, reply)
	random := rand.New(rand.NewPCG(1, uint64(len(reply))))
	for _, longest := range []int{1, 3, 8, 40, 300} {
		var chunks []string
		for rest := reply; rest != ""; {
			n := min(len(rest), 1+random.IntN(longest))
			chunks, rest = append(chunks, rest[:n]), rest[n:]
		}
		if got, joined := stream(t, s, chunks...); got != want || !reflect.DeepEqual(joined, wantJoined) {
			t.Fatalf("%s\n%q\ngives %s %q\nwhole %s %q", s, chunks, got, joined, want, wantJoined)
		}
	}
	return want
}

func TestReplies(t *testing.T) {
	for _, c := range replies {
		s := parse(t, "question -> "+c.outputs)
		if out, joined := stream(t, s, ticks(c.reply)); strings.Contains(out+fmt.Sprint(joined), "SECRET") {
			t.Errorf("%q leaks: %s %q", c.reply, out, joined)
		}
		got, want := read(t, s, ticks(c.reply)), ticks(c.want)
		if got != want && (want[0] != '!' || got[0] != '!' || !strings.Contains(got, want[1:])) {
			t.Errorf("%s\n%q\n got %s\nwant %s", c.outputs, c.reply, got, want)
		}
	}
}

var mixed = []string{
	`question -> plan?!, reply?, score?:number, tags?:string[], source?:code, doc?:json`,
	`question -> reply, plan?!`,
	`question -> reply`,
	`question -> source:code`,
	`question -> tags:number[]`,
	`question -> tags:string[]`,
	`question -> doc:object{ reply?, score?:number }[]`,
}

func TestAnySplitGivesTheSameFields(t *testing.T) {
	pieces := []string{
		"\nReply:", "\nReply: ", "\n**Reply", "\n## Tags", "\nTags:", "\n- score:", "\nPlan: ", "\nSource:", "\nDoc: ", "Reply:",
		"\n", "\n", "\r\n", "\r", " ", "  ", "\u2003", "\n```", "\n```\n", "```go\n", "\n---\n", "**", "*", ":", "\n- ", "\n1. ", "\n   ",
		"[", "]", ",", `"`, "'", `\`, `{"reply": "a"}`, "null", "n/a", ".", "3", "word", "é", "😀", "\xe2", "\x82", "(", ")",
		"{", "}", " |\n", ". ", "Plan:", "Final ", "\n> ", ", ", "(Plan:", "\nreply: ", "\n🧠", "**1.** ", "250",
		"<think>", "</think>", strings.Repeat(" ", 195), strings.Repeat("x", 195),
	}
	random := rand.New(rand.NewPCG(6, 24))
	for _, text := range mixed {
		s := parse(t, text)
		for range 600 {
			var reply strings.Builder
			for range random.IntN(25) {
				reply.WriteString(pieces[random.IntN(len(pieces))])
			}
			read(t, s, reply.String())
		}
	}
}

func FuzzParser(f *testing.F) {
	texts := slices.Clone(mixed)
	for _, c := range replies {
		f.Add(uint8(len(texts)), ticks(c.reply))
		texts = append(texts, "question -> "+c.outputs)
	}
	f.Fuzz(func(t *testing.T, which uint8, reply string) {
		read(t, parse(t, texts[int(which)%len(texts)]), reply)
	})
}

func TestWhatStreamsWhen(t *testing.T) {
	var got string
	p := parse(t, "question -> plan!, reply, tags:string[], steps:string[], score:number").NewParser(func(d signature.Delta) {
		got += d.Text + string(d.Value)
	})
	for _, step := range [][2]string{
		{"Let me see.\n", ""}, {"Plan: think\nRep", ""}, {"ly: H", "H"}, {"i ", "i"}, {"there\n", " there"},
		{"Ta", ""}, {"ke care", "\nTake care"}, {"\nTags: [\"a\"", ""}, {", \"b", `["a"]`}, {`"]`, `["b"]`},
		{"\nSteps:\n- one\n", ""}, {"- m", `["one"]`}, {"ore\nScore:", `["more"]`}, {" 3", ""},
	} {
		got = ""
		p.Write(step[0])
		if got != step[1] {
			t.Errorf("%q emitted %q, want %q", step[0], got, step[1])
		}
	}
	if _, err := p.Close(); err != nil || got != "3" {
		t.Errorf("Close emitted %q, %v", got, err)
	}
}

func TestChatterIsNotEmitted(t *testing.T) {
	p := parse(t, "question -> answer").NewParser(func(d signature.Delta) { t.Errorf("emitted %q", d.Text) })
	p.Write("Let me ask.\nI will look up the answer: one moment.\n")
}

func TestTokensDoNotAllocate(t *testing.T) {
	p := parse(t, "question -> reply, score:number").NewParser(func(signature.Delta) {})
	p.Write("Reply: ")
	if n := testing.AllocsPerRun(1000, func() { p.Write(" word"); p.Write(" 世界.\n"); p.Write("Next") }); n > 0 {
		t.Errorf("%v allocations for three tokens", n)
	}
}

func BenchmarkToken(b *testing.B) {
	s := parse(b, "question -> reply, score:number")
	tokens := strings.SplitAfter(strings.Repeat("The quick brown fox jumps over the lazy dog. ", 3)+"\n", " ")
	var p *signature.Parser
	b.ReportAllocs()
	for i := 0; b.Loop(); i++ {
		if i%4096 == 0 {
			p = s.NewParser(func(signature.Delta) {})
			p.Write("Reply: ")
		}
		p.Write(tokens[i%len(tokens)])
	}
}

// BenchmarkSize parses each shape of reply at 100 KB and at 1 MB, in 4-byte writes unless named otherwise.
func BenchmarkSize(b *testing.B) {
	for _, shape := range []struct {
		name, outputs, start, unit, end string
		write                           int
	}{
		{"text", "aa", "Aa: ", "Some words of a line.\n", "", 4},
		{"bytes", "aa", "Aa: ", "Some wörds of a line.\r\n", "", 1},
		{"one-write", "aa", "Aa: ", "Some words of a line.\n", "", 1 << 30},
		{"stars", "aa", "**Aa: ", "a * b ", "**", 1 << 30},
		{"one-line", "aa", "Aa: ", "word ", "", 4},
		{"spaces", "aa", "Aa: a", " \n", "b", 4},
		{"near-labels", "aa, bb?", "Aa: ", "- **Bb** x\n", "", 4},
		{"wary", "aa, bb?!", "Aa: ", "a (b), [c] ", "", 1 << 30},
		{"unlabelled", "aa", "", "A word. ", "", 4},
		{"wrapped", "aa", "```\nAa: a\n", "```\nx\n```\ny\n", "```", 4},
		{"array", "aa:string[]", "Aa: [", `"an item", `, "]", 4},
		{"bullets", "aa:string[]", "Aa:\n", "- an item\n", "", 4},
		{"json", "aa:json", "Aa: [", `{"a": [1, 2]}, `, "0]", 4},
	} {
		s := parse(b, "question -> "+shape.outputs)
		for _, size := range []int{100_000, 1_000_000} {
			reply := shape.start + strings.Repeat(shape.unit, size/len(shape.unit)) + shape.end
			b.Run(fmt.Sprintf("%s/%dKB", shape.name, size/1000), func(b *testing.B) {
				for b.Loop() {
					p := s.NewParser(func(signature.Delta) {})
					for at := 0; at < len(reply); at += shape.write {
						p.Write(reply[at:min(len(reply), at+shape.write)])
					}
					if _, err := p.Close(); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
