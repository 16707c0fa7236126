package signature_test

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAStringInJSONIsWhatItSays(t *testing.T) {
	for _, field := range []string{"aa", "aa?", "aa:audio", "aa:json", "aa?:json", "aa:code", "aa?:code"} {
		s := parse(t, "question -> "+field+", bb?")
		values := []string{`"null"`, `"undefined"`, `"none"`, `"N/A."`, `"-"`, `""`}
		if !strings.Contains(field, "code") {
			values = append(values, `" a\n"`, ticks(`"´´´html\na\n´´´"`), `"a\n</think>"`)
		}
		for _, value := range values {
			object := `{"aa":` + value + `}`
			for _, start := range []newParser{s.NewParser, s.NewJSONParser} {
				streamed := parseEverySplit(t, start, object)
				if streamed.Output != object || len(streamed.Deltas) != 1 {
					t.Errorf("%s: %s gave %q", field, object, streamed)
				}
				if diff := cmp.Diff(streamed, parseEverySplit(t, start, "Here it is: "+object)); diff != "" {
					t.Errorf("%s: %s after prose:\n%s", field, object, diff)
				}
			}
		}
	}
}

func TestOnlyNullIsAbsentInJSON(t *testing.T) {
	start := parse(t, "question -> aa, bb?").NewJSONParser
	for reply, want := range map[string]string{
		`{"aa": "a", "bb": null}`: `{"aa":"a"}`,
		`{"aa": null, "bb": "b"}`: `!"aa" is missing`,
	} {
		if got := parseEverySplit(t, start, reply).Output; !matches(got, want) {
			t.Errorf("%s gave %s, want %s", reply, got, want)
		}
	}
}

func TestPlainCommaListsAreRead(t *testing.T) {
	const howToWrite = "!put a space after each comma, and write no comma inside a number, as in [250, 1500]"
	for _, c := range []struct{ field, text, want string }{
		{"string[]", "[urgent] x, y", `["[urgent] x","y"]`},
		{"string[]", "[1] Smith, [2] Jones", `["[1] Smith","[2] Jones"]`},
		{"string[]", "[ ] a\n[x] b", `["[ ] a","[x] b"]`},
		{"string[]", "[a], [b]", `["[a]","[b]"]`},
		{"string[]", "[urgent].", `["urgent"]`},
		{"string[]", "fish, salt and vinegar", `["fish","salt and vinegar"]`},
		{"url[]", "[A](https://a.example), https://b.example and https://c.example.", `["https://a.example","https://b.example","https://c.example"]`},
		{"url[]", "[Q and A](https://a.example), https://b.example", `["https://a.example","https://b.example"]`},
		{"number[]", "3, 4 and 5", `[3,4,5]`},
		{"number[]", "3,4 & 5.", `[3,4,5]`},
		{"number[]", "3 and 400", `[3,400]`},
		{"number[]", "3, and 4", `[3,4]`},
		{"number[]", "1,200, 30 and 5,600", `[1200,30,5600]`},
		{"boolean[]", "yes, no and no", `[true,false,false]`},
		{"date[]", "January 2, 2027 and March 3, 2027", `["2027-01-02","2027-03-03"]`},
		{`class[] "bug, idea, other"`, "bug, idea and other", `["bug","idea","other"]`},
		{`class[] "bug, terms and conditions"`, "bug, terms and conditions", `["bug","terms and conditions"]`},
		{`class[] "bug, q-and-a"`, "bug, Q and A", `["bug","q-and-a"]`},
		{"number[]", "120,340", howToWrite},
		{"number[]", "120,340 and 5", howToWrite},
		{"number[]", "[1,000]", howToWrite},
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
