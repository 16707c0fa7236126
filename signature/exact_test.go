package signature_test

import (
	"testing"

	"github.com/freshet-run/freshet/signature"
)

func TestCodeInJSONKeepsItsFirstIndent(t *testing.T) {
	s, err := signature.Parse("task:string -> patch:code")
	if err != nil {
		t.Fatal(err)
	}
	for reply, want := range map[string]string{
		`{"patch": "    if x:\n        y()\n"}`:        `{"patch":"    if x:\n        y()"}`,
		`{"patch": "\n\treturn 1"}`:                    `{"patch":"\treturn 1"}`,
		"{\"patch\": \"```py\\n  x\\n  y\\n```\"}":     `{"patch":"  x\n  y"}`,
		"{\"patch\": \" \\n```py\\n  x\\n  y\\n```\"}": `{"patch":"  x\n  y"}`,
	} {
		if got := parseEverySplit(t, s.NewJSONParser, reply).Output; got != want {
			t.Errorf("%s gave %s, want %s", reply, got, want)
		}
	}
}

func TestWhatIsNeverClosedDoesNotJoinItems(t *testing.T) {
	s, err := signature.Parse("complaint:string -> tags:string[]")
	if err != nil {
		t.Fatal(err)
	}
	for list, want := range map[string]string{
		`sad :(, angry, late`:           `["sad :(","angry","late"]`,
		`box (torn, wet), sad :(, late`: `["box (torn, wet)","sad :(","late"]`,
		`size L", torn, late`:           `["size L\"","torn","late"]`,
	} {
		if got := parseEverySplit(t, s.NewParser, "Tags: "+list).Output; got != `{"tags":`+want+`}` {
			t.Errorf("%s gave %s, want %s", list, got, want)
		}
	}
}
