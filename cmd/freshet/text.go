package main

import (
	"io"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/charset"
	"github.com/freshet-run/freshet/internal/jsonx"
)

const stdinName = "standard input"

// readText returns all of r as UTF-8. name is what an error calls it.
func readText(r io.Reader, name string) ([]byte, error) {
	text, err := io.ReadAll(charset.NewReader(r, name))
	if err != nil {
		return nil, usageError{err}
	}
	return text, nil
}

// A textFile is a file's content in UTF-8, and what errors call the file.
type textFile struct {
	name string
	text []byte
}

// readTextFile reads a file, or stdin if path is "-".
func readTextFile(path string, stdin io.Reader) (textFile, error) {
	if path == "-" {
		text, err := readText(stdin, stdinName)
		return textFile{stdinName, text}, err
	}
	file, err := os.Open(path)
	if err != nil {
		return textFile{}, usageError{err}
	}
	defer file.Close()
	text, err := readText(file, path)
	return textFile{path, text}, err
}

// readFields returns the object that --input gives: as JSON, as "@FILE", or as
// "-" for stdin.
func readFields(flag string, stdin io.Reader) (jsontext.Value, error) {
	source := textFile{name: "--input"}
	var err error
	if path, isFile := strings.CutPrefix(flag, "@"); isFile || path == "-" {
		source, err = readTextFile(path, stdin)
	} else {
		source.text, err = readText(strings.NewReader(flag), source.name)
	}
	if err != nil {
		return nil, err
	}
	var fields jsontext.Value
	if err := json.Unmarshal(source.text, &fields); err != nil {
		return nil, usageError{jsonx.Explain(source.name, source.text, err)}
	}
	if fields.Kind() != '{' {
		return nil, usagef(`--input must be a JSON object, such as '{"question": "Why?"}'`)
	}
	return fields, nil
}
