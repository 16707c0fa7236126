package jsonx_test

import (
	"bytes"
	"testing"

	"github.com/freshet-run/freshet/internal/jsonx"
)

func TestAppendStringAgreesWithMarshalForEveryByteInEveryPlace(t *testing.T) {
	for size := 1; size <= 26; size++ {
		for at := range size {
			for b := range 256 {
				text := bytes.Repeat([]byte("a"), size)
				text[at] = byte(b)
				want, _ := jsonx.Marshal(string(text))
				if got := jsonx.AppendString(nil, string(text)); !bytes.Equal(got, want) {
					t.Fatalf("%q gave %s, want %s", text, got, want)
				}
			}
		}
	}
}
