package jsonx_test

import (
	"testing"

	"github.com/freshet-run/freshet/internal/jsonx"
)

func TestExplain(t *testing.T) {
	for data, want := range map[string]string{
		"{\n \"ö\": 1,\n}":         `it is not valid JSON at line 2, column 8: remove the trailing comma before '}'`,
		`{"list": [{},]}`:          `it is not valid JSON at line 1, column 13: remove the trailing comma before ']'`,
		`{"list": [`:               `it is not valid JSON at line 1, column 11: it ends too early`,
		`[]`:                       `it must be a JSON object, not an array`,
		`{"list": [{"n": "3"}]}`:   `/list/0/n has the wrong type: it must be a whole number, not a string`,
		`{"list": [{"n": 1.5}]}`:   `/list/0/n must be a whole number`,
		`{"list": [{"n": 99999}]}`: `/list/0/n is out of range`,
		`{"list": {}}`:             `/list has the wrong type: it must be an array, not an object`,
		`{"data": true}`:           `/data has the wrong type: it must be a string in base64, not a boolean`,
	} {
		var v struct {
			List []struct {
				N int8 `json:"n"`
			} `json:"list"`
			Data []byte `json:"data"`
		}
		if got := jsonx.Explain("it", []byte(data), jsonx.Unmarshal([]byte(data), &v)).Error(); got != want {
			t.Errorf("%s:\n got %s\nwant %s", data, got, want)
		}
	}
}
