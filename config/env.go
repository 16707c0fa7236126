package config

import (
	"regexp"
	"strings"
)

// reference matches an escaped $${, a ${NAME} or ${NAME:-default}, or else a
// ${ that is neither.
var reference = regexp.MustCompile(`\$\$\{|\$\{(?:\s*([A-Za-z_]\w*)\s*(:-[^{}]*)?\})?`)

// expand returns the text of a scalar with its variables filled in, and records
// them in n. A variable's value is never expanded or parsed.
func (d *decoder) expand(n *node) (text string, err error) {
	if n.axCrew || d.getenv == nil || !strings.Contains(n.text, "${") {
		return n.text, nil
	}
	n.variables = nil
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
		v := variable{node: n, name: parts[1], value: strings.TrimSpace(d.getenv(parts[1]))}
		if v.value == "" {
			v.value, v.missing = strings.TrimPrefix(parts[2], ":-"), parts[2] == ""
		}
		n.variables = append(n.variables, v)
		return v.value
	})
	return text, err
}
