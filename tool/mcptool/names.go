package mcptool

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"sync"

	"github.com/freshet-run/freshet/tool"
)

const maxNameLength = 64

var (
	unportable = regexp.MustCompile(`[^a-zA-Z0-9_-]`)
	goodStart  = regexp.MustCompile(`^[a-zA-Z_]`)
)

// A toolID is a server's tool, by the server's own name for it.
type toolID struct {
	server *Server
	remote string
}

// mergedNames returns a distinct name for each tool. One that comes from no
// server keeps its name.
func mergedNames(tools []tool.Tool, ids []toolID) []string {
	uses := map[string]int{}
	for _, t := range tools {
		uses[t.Name]++
	}
	names := make([]naming, len(tools))
	for i, t := range tools {
		names[i] = naming{name: t.Name}
		if s := ids[i].server; s != nil && uses[t.Name] > 1 {
			names[i] = rename(s.name+"_"+t.Name, s.name+"/"+t.Name)
		}
	}
	return resolveClashes(names)
}

// A nameRegistry remembers which tool each name was given to, so that a name
// never passes to another tool, even after its own is removed.
type nameRegistry struct {
	ids  sync.Map // from a name to a toolID
	late sync.Map // from a toolID to the name that lateName first gave it
}

// claim gives the name to id if no tool has had it, and reports whether it is id's.
func (r *nameRegistry) claim(name string, id toolID) bool {
	holder, _ := r.ids.LoadOrStore(name, id)
	return holder == id
}

// lateName names a tool that a server added after Merge.
func (r *nameRegistry) lateName(t tool.Tool, id toolID, taken map[string]bool) string {
	if given, ok := r.late.Load(id); ok && !taken[given.(string)] {
		return given.(string)
	}
	prefixed := rename(id.server.name+"_"+t.Name, id.server.name+"/"+id.remote).name
	for try := 0; ; try++ {
		var name string
		switch try {
		case 0:
			name = t.Name
		case 1:
			name = prefixed
		default:
			name = withHash(prefixed, fmt.Sprint(id.remote, "/", try), maxNameLength)
		}
		if len(name) <= maxNameLength && !taken[name] && r.claim(name, id) {
			r.late.LoadOrStore(id, name)
			return name
		}
	}
}

// portableNames returns a distinct name that every provider accepts for each
// of the distinct originals.
func portableNames(originals []string) []string {
	names := make([]naming, len(originals))
	for i, original := range originals {
		names[i] = rename(original, original)
		if names[i].name == original {
			names[i].fallback = ""
		}
	}
	return resolveClashes(names)
}

// A naming is the name that a tool should get, and the fallback that it gets if
// that name clashes. A tool without a fallback always keeps its name.
type naming struct{ name, fallback string }

// rename makes name portable. The fallback ends in a hash of identity.
func rename(name, identity string) naming {
	name = unportable.ReplaceAllString(name, "_")
	if !goodStart.MatchString(name) {
		name = "_" + name
	}
	fallback := withHash(name, identity, maxNameLength)
	if len(name) > maxNameLength {
		name = fallback
	}
	return naming{name, fallback}
}

// withHash cuts name so that it has at most length bytes with a hash of identity.
func withHash(name, identity string, length int) string {
	hash := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(identity)))
	return name[:min(len(name), length-len(hash))] + hash
}

func resolveClashes(wanted []naming) []string {
	uses := map[string]int{}
	for _, n := range wanted {
		uses[n.name]++
	}
	names := make([]string, len(wanted))
	for i, n := range wanted {
		names[i] = n.name
		if uses[n.name] > 1 && n.fallback != "" {
			names[i] = n.fallback
		}
	}
	return names
}
