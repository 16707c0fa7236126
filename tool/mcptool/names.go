package mcptool

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"slices"

	"github.com/freshet-run/freshet/tool"
)

const maxNameLength = 64

var (
	unportable = regexp.MustCompile(`[^a-zA-Z0-9_-]`)
	goodStart  = regexp.MustCompile(`^[a-zA-Z_]`)
)

// Merge returns an agent's own tools followed by those of servers, with no
// server's tool named like another tool. Own tools keep their names. Each
// server's tool in a clash gets its server's name as a prefix, as in
// "files_search", so the order of servers decides nothing.
func Merge(own []tool.Tool, servers ...*Server) []tool.Tool {
	merged := slices.Clone(own)
	owners := make([]*Server, len(own))
	for _, s := range servers {
		if !slices.Contains(owners, s) {
			merged = append(merged, s.tools...)
			owners = append(owners, slices.Repeat([]*Server{s}, len(s.tools))...)
		}
	}
	uses := map[string]int{}
	for _, t := range merged {
		uses[t.Name]++
	}
	names := make([]naming, len(merged))
	for i, t := range merged {
		names[i] = naming{name: t.Name}
		if owners[i] != nil && uses[t.Name] > 1 {
			names[i] = rename(owners[i].name+"_"+t.Name, owners[i].name+"/"+t.Name)
		}
	}
	for i, name := range settle(names) {
		merged[i].Name = name
	}
	return merged
}

// portableNames returns a distinct name that every provider accepts for each
// of the distinct originals.
func portableNames(originals []string) []string {
	names := make([]naming, len(originals))
	for i, original := range originals {
		if names[i] = rename(original, original); names[i].name == original {
			names[i].spare = ""
		}
	}
	return settle(names)
}

// A naming is the name that a tool wants and, if it may give way, a spare.
type naming struct{ name, spare string }

// rename makes name portable. The spare ends in a hash of identity.
func rename(name, identity string) naming {
	if name = unportable.ReplaceAllString(name, "_"); !goodStart.MatchString(name) {
		name = "_" + name
	}
	suffix := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(identity)))
	spare := name[:min(len(name), maxNameLength-len(suffix))] + suffix
	if len(name) > maxNameLength {
		name = spare
	}
	return naming{name, spare}
}

func settle(wanted []naming) []string {
	uses := map[string]int{}
	for _, n := range wanted {
		uses[n.name]++
	}
	names := make([]string, len(wanted))
	for i, n := range wanted {
		if names[i] = n.name; uses[n.name] > 1 && n.spare != "" {
			names[i] = n.spare
		}
	}
	return names
}
