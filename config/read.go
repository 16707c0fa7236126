package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Limits on a file. The last three count an alias as what it stands for.
const (
	maxFileBytes = 8 << 20
	maxTextBytes = 64 << 20
	maxNodes     = 500_000
	maxDepth     = 100
)

// readFile reads enough of a file to tell whether it is too large.
func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	var data []byte
	if err == nil {
		defer file.Close()
		data, err = io.ReadAll(io.LimitReader(file, maxFileBytes+1))
	}
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, &Error{File: path, Err: failed.Err}
	}
	return data, err
}

// toUTF8 returns a file's text. A byte order mark says if it is UTF-16.
func toUTF8(name string, data []byte) ([]byte, error) {
	if len(data) > maxFileBytes {
		return nil, &Error{File: name, Err: fmt.Errorf("the file is larger than %d MiB", maxFileBytes>>20)}
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if err != nil || !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return nil, &Error{File: name, Line: number, Err: errors.New("this is not UTF-8 text; save the file as UTF-8")}
		}
	}
	return text, nil
}

// readTree parses a file of YAML or JSON.
func readTree(name string, data []byte) (*node, error) {
	text, err := toUTF8(name, data)
	if err != nil {
		return nil, err
	}
	root := &node{file: name, line: 1}
	doc, err := parseDocument(root, text)
	if err != nil {
		return nil, err
	}
	return root, new(resolver).fill(root, doc, 0)
}

// parseDocument does not leave JSON to the YAML parser, which refuses some of it,
// such as surrogate pairs.
func parseDocument(root *node, text []byte) (*yaml.Node, error) {
	if jsontext.Value(text).IsValid(allowDuplicates) {
		return (&jsonReader{text: text, in: jsontext.NewDecoder(bytes.NewReader(text), allowDuplicates), line: 1}).value(), nil
	}
	if line := commentInJSON(text); line > 0 {
		return nil, root.errorAt(line, wrongComment)
	}
	return readYAML(root, text)
}

// allowDuplicates leaves duplicate keys to the resolver, which knows their lines.
var allowDuplicates = jsontext.AllowDuplicateNames(true)

const wrongComment = "a comment starts with #, not // or /*"

func startsComment(s string) bool { return strings.HasPrefix(s, "//") || strings.HasPrefix(s, "/*") }

// commentInJSON returns the line of a comment at which text stops being JSON,
// or zero. YAML would take the comment for a value, and fail later or not at all.
func commentInJSON(text []byte) int {
	in := jsontext.NewDecoder(bytes.NewReader(text), allowDuplicates)
	var err error
	for err == nil {
		_, err = in.ReadValue()
	}
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok && startsComment(string(text[syntax.ByteOffset:])) {
		return 1 + bytes.Count(text[:syntax.ByteOffset], []byte("\n"))
	}
	return 0
}

// commentInYAML returns the line of a comment that caused a syntax error, or zero.
func commentInYAML(lines []string, syntax *yaml.LoadError) (line int) {
	lines = slices.Clone(lines)
	for i := min(syntax.Mark.Line, len(lines)) - 1; i >= 0; i-- {
		if text := strings.TrimSpace(lines[i]); startsComment(text) {
			line, lines[i] = i+1, ""
		} else if text != "" && i+1 < syntax.Mark.Line {
			break
		}
	}
	if line == 0 {
		return 0
	}
	// If the error remains without those lines, they were probably JavaScript.
	again, ok := errors.AsType[*yaml.LoadError](yaml.Unmarshal([]byte(strings.Join(lines, "\n")), new(yaml.Node)))
	if ok && again.Mark.Line == syntax.Mark.Line {
		return 0
	}
	return line
}

func readYAML(root *node, text []byte) (*yaml.Node, error) {
	var first *yaml.Node
	for in := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		switch err := in.Decode(&doc); {
		case errors.Is(err, io.EOF) && first == nil:
			return nil, root.errorf("the file is empty; freshet init writes one to start from")
		case errors.Is(err, io.EOF):
			return first, nil
		case err != nil:
			return nil, syntaxError(root, text, err)
		case len(doc.Content) == 0 || doc.Content[0].ShortTag() == "!!null":
		case first != nil:
			return nil, root.errorAt(doc.Line, "a second YAML document starts here; remove the ---")
		default:
			first = doc.Content[0]
		}
	}
}

// syntaxError adds the likely fix to the parser's message.
func syntaxError(root *node, text []byte, err error) error {
	syntax, ok := errors.AsType[*yaml.LoadError](err)
	if !ok {
		return root.errorAt(0, "invalid YAML")
	}
	lines := strings.Split(string(text), "\n")
	if line := commentInYAML(lines, syntax); line > 0 {
		return root.errorAt(line, wrongComment)
	}
	problem := syntax.Message
	if strings.Contains(problem, "anchor") { // the message quotes the text, which may be a password
		problem = "no anchor has this name; put quotes around a value that starts with *"
	}
	if start := syntax.ContextMark.Line; start > 0 && start != syntax.Mark.Line {
		problem += fmt.Sprintf(" (%s that starts on line %d)", syntax.ContextMsg, start)
	}
	// The cause of an error is often on the line before it.
	end := min(syntax.Mark.Line, len(lines))
	nearby := problem + "\n" + strings.Join(lines[max(0, end-2):end], "\n")
	for _, hint := range syntaxHints {
		if regexp.MustCompile(hint.pattern).MatchString(nearby) {
			problem += "; " + hint.fix
			break
		}
	}
	return root.errorAt(syntax.Mark.Line, "invalid YAML or JSON: %s", problem)
}

// syntaxHints are matched against the parser's message and the lines at fault.
var syntaxHints = []struct{ pattern, fix string }{
	{"\n```", "remove the lines of ``` around the file"},
	{`\x{a0}`, "replace the no-break spaces here with plain ones"},
	{`^found.*(?:\n.*)?\n *\t`, "indent with plain spaces, not tabs"},
	{`^mapping values`, `check the indentation, and put quotes around a value that holds ": "`},
	{`(?s)^[^\n]*','.*\n.*[{\[].*\{`, "inside { } or [ ], put quotes around a value that holds ${NAME} or {NAME}"},
}

// A jsonReader turns valid JSON into YAML's nodes.
type jsonReader struct {
	text         []byte
	in           *jsontext.Decoder
	offset, line int
}

func (r *jsonReader) value() *yaml.Node {
	token, _ := r.in.ReadToken()
	end := int(r.in.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.text[r.offset:end], []byte("\n")), end
	n := &yaml.Node{Kind: yaml.ScalarNode, Value: token.String(), Line: r.line}
	switch token.Kind() {
	case '"':
		n.Tag, n.Style = "!!str", yaml.DoubleQuotedStyle
	case '0':
		n.Tag = "!!float"
	case 't', 'f':
		n.Tag = "!!bool"
	case 'n':
		n.Tag = "!!null"
	case '[', '{':
		n.Kind = yaml.SequenceNode
		if token.Kind() == '{' {
			n.Kind = yaml.MappingNode
		}
		for r.in.PeekKind() != ']' && r.in.PeekKind() != '}' {
			n.Content = append(n.Content, r.value())
		}
		_, _ = r.in.ReadToken()
	}
	return n
}

// A resolver copies YAML's graph of nodes into a tree of bounded size.
type resolver struct{ nodes, textBytes int }

var kinds = map[string]kind{
	"!!null": nullKind, "!!str": textKind, "!!timestamp": textKind, "!!merge": textKind,
	"!!int": numberKind, "!!float": numberKind, "!!bool": boolKind, "!!seq": listKind, "!!map": mapKind,
}

func (r *resolver) fill(n *node, from *yaml.Node, depth int) error {
	from = target(from)
	r.nodes, r.textBytes = r.nodes+1, r.textBytes+len(n.key)+len(from.Value)
	switch {
	case depth > maxDepth:
		return &Error{n.file, n.line, fmt.Errorf("values are nested more than %d deep, or an alias holds itself", maxDepth)}
	case r.nodes > maxNodes || r.textBytes > maxTextBytes:
		return &Error{n.file, n.line, fmt.Errorf("with its aliases written out, the file has over %d values or %d MiB", maxNodes, maxTextBytes>>20)}
	}
	var known bool
	n.kind, known = kinds[from.ShortTag()]
	if !known || n.isScalar() != (from.Kind == yaml.ScalarNode) {
		return n.errorf("this YAML tag is not supported; put quotes around a value that starts with !, and read the environment with ${NAME}")
	}
	switch from.Kind {
	case yaml.MappingNode:
		return r.fillMap(n, from, depth)
	case yaml.SequenceNode:
		for i, item := range from.Content {
			if err := r.fill(n.add(strconv.Itoa(i), item.Line), item, depth+1); err != nil {
				return err
			}
		}
	default:
		n.text, n.bare = from.Value, from.Style == 0
		if from.Style&yaml.LiteralStyle != 0 {
			n.blockLine = from.Line + 1
		}
	}
	return nil
}

func target(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func (n *node) add(key string, line int) *node {
	child := &node{file: n.file, line: line, parent: n, key: key}
	n.children = append(n.children, child)
	return child
}

func (r *resolver) fillMap(n *node, from *yaml.Node, depth int) error {
	lines := make(map[string]int, len(from.Content)/2) // of the keys that n has or will have
	for i := 0; i < len(from.Content); i += 2 {
		key, line := target(from.Content[i]), from.Content[i].Line
		if key.Kind != yaml.ScalarNode {
			return n.errorAt(line, "a key must be text; put quotes around a value that starts with {")
		}
		if key.Style == 0 && strings.HasPrefix(key.Value, "//") { // YAML would take it as part of the next key
			return n.errorAt(line, wrongComment)
		}
		if first, repeated := lines[key.Value]; repeated {
			return n.errorAt(line, "duplicate key %q, first on line %d", redactName(key.Value), first)
		}
		lines[key.Value] = line
	}
	for i := 0; i < len(from.Content); i += 2 {
		key, value := target(from.Content[i]), from.Content[i+1]
		var err error
		if key.ShortTag() == "!!merge" {
			err = r.merge(n, value, lines, depth)
		} else {
			err = r.fill(n.add(key.Value, from.Content[i].Line), value, depth+1)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// merge gives n the keys that it lacks from a mapping or a list of mappings.
func (r *resolver) merge(n *node, from *yaml.Node, lines map[string]int, depth int) error {
	sources := []*yaml.Node{from}
	if list := target(from); list.Kind == yaml.SequenceNode {
		sources = list.Content
	}
	for _, source := range sources {
		merged := &node{file: n.file, line: source.Line, parent: n.parent, key: n.key}
		if err := r.fill(merged, source, depth+1); err != nil {
			return err
		}
		if merged.kind != mapKind {
			return merged.errorf("<< takes a mapping, such as *defaults")
		}
		for _, child := range merged.children {
			if _, taken := lines[child.key]; !taken {
				lines[child.key], child.parent = child.line, n
				n.children = append(n.children, child)
			}
		}
	}
	return nil
}
