package config

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"unicode"
)

// LoadEnv adds the variables of a .env file to the environment, except those
// that are already there. A file that does not exist is no error.
func LoadEnv(path string) error {
	// Python's virtual environments are often folders named .env.
	if info, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) || err == nil && info.IsDir() {
		return nil
	}
	data, err := readFile(path)
	if err != nil {
		return err
	}
	data, err = toUTF8(path, data)
	if err != nil {
		return err
	}
	text := strings.ReplaceAll(strings.ReplaceAll(string(data), "\r\n", "\n"), "\r", "\n")
	file := envFile{values: map[string]string{}}
	for rest := text; rest != ""; {
		start := len(text) - len(rest)
		rest, err = file.read(rest)
		if err != nil {
			return &Error{path, 1 + strings.Count(text[:start], "\n"), err}
		}
	}
	for name, value := range file.values {
		if _, exists := os.LookupEnv(name); !exists {
			if err := os.Setenv(name, value); err != nil {
				return &Error{File: path, Err: err}
			}
		}
	}
	return nil
}

// An envFile reads .env. The grammar is our own because each dotenv library
// drops the $WORD of a password or expands nothing, and all of them refuse or
// garble Windows paths. Its errors quote no text, as any of it may be a secret.
type envFile struct {
	values map[string]string
	filled int // bytes that references have added
}

var (
	// bareName matches a line that has only a variable's name, as Docker allows.
	bareName = regexp.MustCompile(`^(?:[A-Z_][A-Z\d_]*|[A-Za-z_]+)$`)
	// windowsPath matches a path with single backslashes, which are not escapes.
	windowsPath = regexp.MustCompile(`^(?:[A-Za-z]:|\.\.?|~|%\w+%|\\\\[\w.?-]+)\\(?:[^\\]|$)`)
	// envToken matches an escape, $${, ${NAME} or ${NAME:-default}. A default may hold braces.
	envToken = regexp.MustCompile(`\\.|\$\$\{|\$\{\s*([^\x00-/:-@\[-^{-~]+)\s*(?::-((?:[^{}]|\{[^{}]*\})*))?\}`)

	bareEscapes   = map[string]string{`\$`: "$"}
	quotedEscapes = map[string]string{`\$`: "$", `\n`: "\n", `\r`: "\r", `\t`: "\t", `\"`: `"`, `\\`: `\`}
)

// read parses the first line of text, or several if a quoted value spans them.
func (f *envFile) read(text string) (rest string, err error) {
	line, rest := cutLine(text)
	head := strings.TrimSpace(dropComment(" " + line))
	words := strings.Fields(head)
	switch {
	case head == "" || bareName.MatchString(head) && !keyLike.MatchString(head):
		return rest, nil
	case startsComment(head) || head[0] == ';':
		return "", errors.New("a comment starts with #")
	case words[0] == "export" && !strings.ContainsAny(head, "=:"):
		return rest, nil
	}
	name, _, found := strings.Cut(line, "=")
	if before, _, ok := strings.Cut(name, ": "); ok { // YAML's form, which many readers take
		name, found = before, true
	}
	if !found {
		return "", errors.New("expected NAME=value, but the line has no =")
	}
	text = text[len(name)+1:]
	words = strings.Fields(name)
	if len(words) == 2 && words[0] == "export" {
		words = words[1:]
	}
	if len(words) != 1 || strings.ContainsFunc(words[0], notInName) {
		return "", errors.New("expected NAME=value, with a name of letters, digits, dots, hyphens or underscores")
	}
	f.values[words[0]], rest, err = f.value(text)
	if f.filled > maxFileBytes {
		return "", fmt.Errorf("with their variables filled in, the values have over %d MiB", maxFileBytes>>20)
	}
	return rest, err
}

func notInName(r rune) bool {
	return !unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit) && !strings.ContainsRune("_-.:()[]", r)
}

// value reads the text that follows an =.
func (f *envFile) value(text string) (value, rest string, err error) {
	line, rest := cutLine(text)
	value = strings.TrimSpace(dropComment(line))
	escapes, quote := bareEscapes, byte(0)
	if strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'") {
		escapes, quote = quotedEscapes, value[0]
		value = text[strings.IndexByte(text, quote)+1:]
	}
	if quote == '\'' || windowsPath.MatchString(value) {
		escapes = nil
	}
	if quote != 0 {
		value, rest, err = cutQuoted(value, quote, escapes != nil)
	}
	if quote != '\'' {
		value = f.expand(value, escapes)
	}
	return value, rest, err
}

// cutQuoted returns the text before the closing quote, and the lines after it.
func cutQuoted(text string, quote byte, escapes bool) (value, rest string, err error) {
	end := 0
	for ; end < len(text) && text[end] != quote; end++ {
		if escapes && text[end] == '\\' {
			end++
		}
	}
	if end < len(text) {
		after, rest := cutLine(text[end+1:])
		// A quote on a later line with text right behind it opens another value.
		oneLine := !strings.Contains(text[:end], "\n")
		switch {
		case strings.TrimSpace(dropComment(after)) == "" || oneLine && after[0] == '#':
			return text[:end], rest, nil
		case oneLine:
			return "", "", errors.New(`text follows the closing quote; put the whole value in double quotes, and write \" for one inside it`)
		}
	}
	if line, _ := cutLine(text); escapes && strings.HasSuffix(strings.TrimSpace(dropComment(line)), `\"`) {
		return "", "", errors.New(`the \" at the end does not close the value; use single quotes if it ends in a backslash`)
	}
	return "", "", errors.New("expected NAME=value, but the quote that opens the value is not closed")
}

// expand works in one pass, so what a variable holds is never expanded.
func (f *envFile) expand(text string, escapes map[string]string) string {
	var out strings.Builder
	for f.filled <= maxFileBytes {
		at := envToken.FindStringSubmatchIndex(text)
		if at == nil {
			break
		}
		out.WriteString(text[:at[0]])
		token, end := text[at[0]:at[1]], at[1]
		switch {
		case token == "$${":
			out.WriteString("${")
		case escapes[token] != "":
			out.WriteString(escapes[token])
		case token[0] == '\\': // no escape, and a reference may follow it
			out.WriteByte('\\')
			end = at[0] + 1
		default:
			value := f.lookup(text[at[2]:at[3]])
			f.filled += len(value)
			if value == "" && at[4] >= 0 {
				value = f.expand(text[at[4]:at[5]], escapes)
			}
			out.WriteString(value)
		}
		text = text[end:]
	}
	return out.String() + text
}

func (f *envFile) lookup(name string) string {
	if value, exists := os.LookupEnv(name); exists {
		return value
	}
	return f.values[name]
}

// cutLine splits off the first line of text. A byte order mark also ends a line,
// since it shows where two files were joined.
func cutLine(text string) (line, rest string) {
	line, _, _ = strings.Cut(text, "\n")
	if before, _, joined := strings.Cut(line, "\ufeff"); joined {
		return before, text[len(before)+len("\ufeff"):]
	}
	return line, strings.TrimPrefix(text[len(line):], "\n")
}

// dropComment cuts a line at a # that follows a space. Any other # may be part of
// a password or a URL.
func dropComment(line string) string {
	line, _, _ = strings.Cut(line, " #")
	line, _, _ = strings.Cut(line, "\t#")
	return line
}
