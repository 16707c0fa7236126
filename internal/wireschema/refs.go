package wireschema

import (
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

const defsPrefix = "#/$defs/"

// resolve returns what a reference within the document points to, or nil.
func resolve(root *node, ref string) *node {
	pointer, local := strings.CutPrefix(ref, "#")
	pointer, err := url.PathUnescape(pointer)
	if !local || err != nil || !jsontext.Pointer(pointer).IsValid() {
		return nil
	}
	target := root
	for token := range jsontext.Pointer(pointer).Tokens() {
		if i, err := strconv.Atoi(token); err == nil && i >= 0 && i < len(target.list()) {
			target = target.items[i]
		} else {
			target = target.get(token)
		}
	}
	return target
}

// gatherDefinitions makes every reference within the document point straight
// into $defs, and leaves there only what is referred to. Providers follow no
// other references, and the rest of the schema can then be rearranged.
func gatherDefinitions(root *node) {
	original := root.clone()
	defs, taken := newObject(), nameSet{}
	names := map[*node]string{} // of the definitions, by their originals
	pending := []*node{root}
	redirect := func(schema *node) {
		schema.take("$defs")
		schema.take("definitions")
		ref := schema.get("$ref").text()
		target := resolve(original, ref)
		if target == nil || target == original {
			return
		}
		if names[target] == "" {
			names[target] = taken.add(ref[strings.LastIndex(ref, "/")+1:])
			definition := target.clone()
			defs.set(names[target], definition)
			pending = append(pending, definition)
		}
		schema.set("$ref", newString(defsPrefix+names[target]))
	}
	for i := 0; i < len(pending); i++ {
		walk(pending[i], redirect)
	}
	if defs.size() > 0 {
		root.set("$defs", defs)
	}
}

// isRecursive reports whether a schema can be reached from itself.
func isRecursive(root *node) bool {
	open := map[*node]bool{} // false once a schema is known to lead to no cycle
	var leadsToCycle func(*node) bool
	leadsToCycle = func(schema *node) bool {
		if isOpen, seen := open[schema]; seen || schema == nil {
			return isOpen
		}
		open[schema] = true
		next := append(children(schema), resolve(root, schema.get("$ref").text()))
		if slices.ContainsFunc(next, leadsToCycle) {
			return true
		}
		open[schema] = false
		return false
	}
	return leadsToCycle(root)
}
