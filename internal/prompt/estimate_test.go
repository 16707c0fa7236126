package prompt_test

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/freshet-run/freshet/internal/prompt"
)

func TestTextTokensWeighsEachCharacterWhereverItStands(t *testing.T) {
	for _, unit := range []string{"a", "é", "東", "🙂", "aé東🙂"} {
		for n := range 70 {
			text := strings.Repeat("x", n%7) + strings.Repeat(unit, n)
			if got, want := prompt.TextTokens(text), (len(text)+(len(text)-utf8.RuneCountInString(text))/2+3)/4; got != want {
				t.Errorf("%q has %d tokens, want %d", text, got, want)
			}
		}
	}
}
