package config

import (
	"fmt"
	"strconv"
	"strings"
)

type kind int

const (
	nullKind kind = iota
	textKind
	numberKind
	boolKind
	listKind
	mapKind
)

// A node is a value in the file, with aliases and merge keys resolved.
type node struct {
	file   string
	line   int // of its key, if it has one
	parent *node
	key    string // in a list, the index

	kind     kind
	text     string // of a scalar, as written
	bare     bool   // the scalar has no quotes
	children []*node
	// blockLine is where the text starts, if its lines are those of the file.
	blockLine int

	// variables are those that the scalar uses. Decoding sets them.
	variables []variable
	axCrew    bool // n is part of an AxCrew file, where ${ is plain text
	ignored   bool // n is a setting of AxCrew that Freshet does not act on
}

// A variable is one use of ${NAME}.
type variable struct {
	node        *node
	name, value string
	missing     bool // it is not set, and has no default
}

func (n *node) isScalar() bool { return n.kind != listKind && n.kind != mapKind }

// isExtension reports whether n is a top-level key that Freshet skips: $schema, which
// is for editors, or one that starts with x-, which can hold YAML anchors.
func (n *node) isExtension() bool {
	return n.parent != nil && n.parent.parent == nil && (n.key == "$schema" || strings.HasPrefix(n.key, "x-"))
}

// path returns the keys that lead to n, such as agents.support.tools[0].
func (n *node) path() string {
	switch {
	case n.parent == nil:
		return n.key
	case n.parent.kind == listKind:
		return fmt.Sprintf("%s[%s]", n.parent.path(), n.key)
	}
	key := redactName(n.key)
	if quoted := strconv.Quote(key); len(quoted) != len(key)+2 {
		key = quoted
	}
	return strings.TrimPrefix(n.parent.path()+"."+key, ".")
}

// get returns the node below n at the given keys, or nil.
func (n *node) get(keys ...string) *node {
	if n == nil || len(keys) == 0 {
		return n
	}
	for _, child := range n.children {
		if child.key == keys[0] {
			return child.get(keys[1:]...)
		}
	}
	return nil
}

// at is like get, but returns the deepest node that exists, so that an error about
// a missing key still has a line.
func (n *node) at(keys ...string) *node {
	for _, key := range keys {
		if child := n.get(key); child != nil {
			n = child
		}
	}
	return n
}

// lineInFile converts a line number in n's text to one in the file. Unless the text
// is a literal block, that is the line of n's key.
func (n *node) lineInFile(line int) int {
	if n.blockLine == 0 {
		return n.line
	}
	return n.blockLine + line - 1
}

// walk calls visit with n, unless it is nil, and with every node below it.
func (n *node) walk(visit func(*node)) {
	if n == nil {
		return
	}
	visit(n)
	for _, child := range n.children {
		child.walk(visit)
	}
}

// allVariables returns the variables used in and below n, which may be nil.
func (n *node) allVariables() (all []variable) {
	n.walk(func(part *node) { all = append(all, part.variables...) })
	return all
}

// secrets returns the values of the variables in and below n that are credentials.
func (n *node) secrets(isCredential func(name, value string) bool) (values []string) {
	for _, v := range n.allVariables() {
		if isCredential(v.name, v.value) {
			values = append(values, v.value)
		}
	}
	return values
}

// placeholderURL replaces a URL that needs a variable that is not set. It never resolves.
const placeholderURL = "https://unset.invalid"

// orPlaceholder returns value, or placeholder if n needs a variable that is not set. That
// lets the settings beside n be checked.
func (n *node) orPlaceholder(value, placeholder string) string {
	if n.unset() != nil {
		return placeholder
	}
	return value
}

// unset reports the first variable that n needs and the environment lacks.
func (n *node) unset() error {
	for _, v := range n.allVariables() {
		if v.missing {
			return v.missingError()
		}
	}
	return nil
}

func (v variable) missingError() error {
	return v.node.errorf("the environment variable %s is not set; set it, or add it to .env", v.name)
}
