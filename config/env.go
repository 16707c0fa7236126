package config

import (
	"regexp"
	"strings"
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
