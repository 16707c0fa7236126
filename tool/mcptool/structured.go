package mcptool

import (
	"crypto/sha256"
	"encoding/base64"
	stdjson "encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// repeatMark stands in structured content for a value that the content has.
	repeatMark = "[as above]"
	// minRepeatBytes is the size below which a value is clearer than the mark.
	minRepeatBytes = 64
)

// A fingerprint is the same for JSON values that are equal, however they are written.
type fingerprint [sha256.Size]byte

// contentValues holds the JSON values that a result's content already conveys.
type contentValues map[fingerprint]bool

// structured returns as JSON what a result's structured content adds to its
// content, or "" if it adds nothing.
func structured(result *mcp.CallToolResult) string {
	if result.StructuredContent == nil {
		return ""
	}
	rest := valuesIn(result.Content).compare(result.StructuredContent)
	encoded, err := json.Marshal(rest.value, exactJSON)
	if err != nil || rest.repeats {
		return ""
	}
	return string(encoded)
}

func valuesIn(content []mcp.Content) contentValues {
	values := contentValues{}
	add := func(value any) { values[contentValues(nil).compare(value).fingerprint] = true }
	addJSON := func(text string) {
		decoder := stdjson.NewDecoder(strings.NewReader(text))
		decoder.UseNumber()
		var value any
		if decoder.Decode(&value) == nil && strings.TrimSpace(text[decoder.InputOffset():]) == "" {
			add(value)
		}
	}
	var texts []string
	for _, block := range content {
		if encoded, err := stdjson.Marshal(block); err == nil {
			addJSON(string(encoded))
		}
		text, data := payload(block)
		if len(data) > 0 {
			add(base64.StdEncoding.EncodeToString(data))
		}
		if text != "" {
			add(text)
			addJSON(text)
			texts = append(texts, text)
		}
	}
	if len(texts) > 1 {
		add(strings.Join(texts, "\n"))
	}
	return values
}

func payload(block mcp.Content) (text string, data []byte) {
	switch c := block.(type) {
	case *mcp.TextContent:
		return c.Text, nil
	case *mcp.ImageContent:
		return "", c.Data
	case *mcp.AudioContent:
		return "", c.Data
	case *mcp.EmbeddedResource:
		if c.Resource != nil {
			return c.Resource.Text, c.Resource.Blob
		}
	}
	return "", nil
}

// A comparison is a JSON value as it compares with a result's content.
type comparison struct {
	value       any // with its large repeats replaced by the mark
	fingerprint fingerprint
	size        int
	// repeats says that the content has the value, or that the value only wraps
	// such values: in a list, or in an object with one member.
	repeats bool
}

// compare visits each part of value once.
func (known contentValues) compare(value any) comparison {
	c, hash := comparison{value: value}, sha256.New()
	children, repeated := 0, 0
	visit := func(name string, value any) any {
		child := known.compare(value)
		fmt.Fprintf(hash, "%q%s", name, child.fingerprint[:])
		c.size, children = c.size+len(name)+child.size, children+1
		if child.repeats {
			repeated++
		}
		return child.value
	}
	switch v := value.(type) {
	case map[string]any:
		hash.Write([]byte("{"))
		members := make(map[string]any, len(v))
		for _, name := range slices.Sorted(maps.Keys(v)) {
			members[name] = visit(name, v[name])
		}
		c.value, c.repeats = members, children == 1 && repeated == 1
	case []any:
		hash.Write([]byte("["))
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = visit("", item)
		}
		c.value, c.repeats = items, children > 0 && repeated == children
	case string:
		c.size, _ = fmt.Fprint(hash, `"`, strings.TrimSpace(v))
	default:
		literal := fmt.Sprint(v)
		if strings.Contains(literal, ".") && !strings.ContainsAny(literal, "eE") {
			literal = strings.TrimSuffix(strings.TrimRight(literal, "0"), ".") // 2.0 is 2
		}
		c.size, _ = fmt.Fprint(hash, literal)
	}
	c.fingerprint = fingerprint(hash.Sum(nil))
	if known[c.fingerprint] {
		c.repeats = true
		if c.size >= minRepeatBytes {
			c.value = repeatMark
		}
	}
	return c
}
