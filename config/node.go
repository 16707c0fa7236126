package config

import (
	"fmt"
	"iter"
	"slices"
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

	// variables are those that decoding the scalar looked up.
	variables []variable
	// foreign says that n follows the rules of AxCrew, where ${ is plain text.
	// There, a setting that Freshet does not act on is ignored.
	foreign, ignored bool
}

// A variable is one use of ${NAME}.
type variable struct {
	name, value string
	unset       bool
}

func (n *node) isScalar() bool { return n.kind != listKind && n.kind != mapKind }

// isAside reports whether n is only for editors, or a place for anchors.
func (n *node) isAside() bool {
	return n.parent != nil && n.parent.parent == nil && (n.key == "$schema" || strings.HasPrefix(n.key, "x-"))
}

// path returns n's place, such as agents.support.tools[0].
func (n *node) path() string {
	switch {
	case n.parent == nil:
		return n.key
	case n.parent.kind == listKind:
		return fmt.Sprintf("%s[%s]", n.parent.path(), n.key)
	}
	key := scrub(n.key)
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

// at is like get, but stops at the last node that exists, which is the best
// place for an error.
func (n *node) at(keys ...string) *node {
	for _, key := range keys {
		if child := n.get(key); child != nil {
			n = child
		}
	}
	return n
}

// lineInFile returns the best line of the file for a line of n's text.
func (n *node) lineInFile(line int) int {
	if n.blockLine == 0 {
		return n.line
	}
	return n.blockLine + line - 1
}

// all yields n, which may be nil, and the nodes below it.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.yieldAll(yield) }
}

func (n *node) yieldAll(yield func(*node) bool) bool {
	return n == nil || yield(n) && !slices.ContainsFunc(n.children, func(child *node) bool { return !child.yieldAll(yield) })
}

// uses yields the variables used in and below n, which may be nil.
func (n *node) uses() iter.Seq2[*node, variable] {
	return func(yield func(*node, variable) bool) {
		for user := range n.all() {
			for _, v := range user.variables {
				if !yield(user, v) {
					return
				}
			}
		}
	}
}

// secrets returns what the variables in and below n hold, if it is secret.
func (n *node) secrets(isCredential func(name, value string) bool) (values []string) {
	for _, v := range n.uses() {
		if isCredential(v.name, v.value) {
			values = append(values, v.value)
		}
	}
	return values
}

// standInURL is an address that leads nowhere.
const standInURL = "https://unset.invalid"

// orStandIn returns n's value, or a valid one if n needs a variable that is not
// set, so that the settings beside it can still be checked.
func (n *node) orStandIn(value, standIn string) string {
	if n.unset() != nil {
		return standIn
	}
	return value
}

// unset reports the first variable that n needs and the environment lacks.
func (n *node) unset() error {
	for user, v := range n.uses() {
		if v.unset {
			return user.unsetError(v)
		}
	}
	return nil
}

func (n *node) unsetError(v variable) error {
	return n.errorf("the environment variable %s is not set; set it, or add it to .env", v.name)
}
