package config_test

import (
	"testing"

	"github.com/freshet-run/freshet/config"
)

func TestACommentIsBlamedOnItsOwnLine(t *testing.T) {
	for _, c := range [][2]string{
		{"// crew\n{\n  \"crew\": []\n}", "f:1: a comment starts with #"},
		{"\n/*\n * crew\n */\n{\n  \"crew\": []\n}", "f:2: a comment starts with #"},
		{"{\n  // one\n  // two\n\n  \"crew\": []\n}", "f:2: a comment starts with #"},
		{"{\"store\": \"sqlite://a\",\n\"x-a\": 1 // note\n}", "f:2: a comment starts with #"},
		{"{\"crew\": [], // note\n\"x-a\": 1}", "f:1: a comment starts with #"},
		{"{\"crew\": []}\n// end", "f:2: a comment starts with #"},
		{"// crew\ncrew: []", "f:1: a comment starts with #"},
		{"# crew\n// one\n// two\n\ncrew: []", "f:2: a comment starts with #"},
		{"store: none\n// note\n\ncrew: []", "f:2: a comment starts with #"},
		{"x-js: |\n  // JavaScript\nstore: a: b", "f:3: invalid YAML or JSON: mapping values"},
	} {
		_, err := config.Parse("f", []byte(c[0]), env())
		wantMistake(t, err, c[1])
	}
}
