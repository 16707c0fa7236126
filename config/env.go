package config

import (
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/joho/godotenv"
)

// reference matches an escaped $${, a ${NAME} or ${NAME:-default}, or else a
// ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:\s*([A-Za-z_]\w*)\s*(:-[^{}]*)?\})?`)

// expand returns the text of a scalar with its variables filled in, and whether
// all of them were set. What a variable holds is never expanded or parsed.
func (d *decoder) expand(n *node) (text string, complete bool, err error) {
	if n.foreign || d.getenv == nil || !strings.Contains(n.text, "${") {
		return n.text, true, nil
	}
	complete, n.variables = true, nil
	text = reference.ReplaceAllStringFunc(n.text, func(match string) string {
		parts := reference.FindStringSubmatch(match)
		switch {
		case match == "$${":
			return "${"
		case parts[1] == "":
			err = n.errorf("${ must start ${NAME} or ${NAME:-default}; write $${ for the characters themselves")
			return ""
		}
		// A key that was pasted, or read from a file, often ends in a newline.
		v := variable{name: parts[1], value: strings.TrimSpace(d.getenv(parts[1]))}
		if v.value == "" {
			v.value, v.unset = strings.TrimPrefix(parts[2], ":-"), parts[2] == ""
		}
		n.variables, complete = append(n.variables, v), complete && !v.unset
		return v.value
	})
	return text, complete, err
}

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
	text, err := toUTF8(path, data)
	if err != nil {
		return err
	}
	variables, ok := parseEnv(string(text))
	if !ok {
		return &Error{path, firstBadLine(string(text)), errors.New("expected NAME=value, with any quotes closed")}
	}
	for name, value := range variables {
		if _, exists := os.LookupEnv(name); !exists {
			if err := os.Setenv(name, value); err != nil {
				return &Error{File: path, Err: err}
			}
		}
	}
	return nil
}

var (
	// godotenv would take the $WORD of a password for a variable, and drop it.
	// A NUL, which no text file holds, stands for each such $ while it parses.
	hideDollars = strings.NewReplacer(`\$`, `\$`, "${", "${", "$", "\x00")
	// It would also take the comment after an empty value for the value.
	onlyComment = regexp.MustCompile(`(?m)^([\w. \t]+=)[ \t]+#.*`)
)

// parseEnv drops godotenv's errors, which quote the rest of the file.
func parseEnv(text string) (map[string]string, bool) {
	inherited := map[string]string{} // as godotenv looks for ${NAME} in the text alone
	for _, parts := range reference.FindAllStringSubmatch(text, -1) {
		if value := os.Getenv(parts[1]); value != "" {
			inherited[parts[1]] = value
		}
	}
	head, _ := godotenv.Marshal(inherited) // it never fails
	variables, err := godotenv.Unmarshal(head + "\n" + hideDollars.Replace(onlyComment.ReplaceAllString(text, "$1")) + "\n")
	for name, value := range variables {
		variables[name] = strings.ReplaceAll(value, "\x00", "$")
	}
	_, nameless := variables[""]
	return variables, err == nil && !nameless
}

// firstBadLine returns the line from which text cannot be parsed.
func firstBadLine(text string) int {
	const longestValue = 200 // in lines, such as those of a certificate
	lines, start := strings.SplitAfter(text, "\n"), 0
	for end := 1; end <= min(len(lines), start+longestValue); end++ {
		if _, ok := parseEnv(strings.Join(lines[start:end], "")); ok {
			start = end
		}
	}
	return start + 1
}
