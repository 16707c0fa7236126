//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testenv"
)

func TestMCPFilesReachTheModelOnce(t *testing.T) {
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js")
	model := mock.New(t, mock.Chat, mock.Call("read_text_file", `{"path":"note.txt"}`), mock.Call("read_media_file", `{"path":"dot.png"}`), mock.Say("Seen."))
	p := newProject(t, provider(model)+fmt.Sprintf(`
mcpServers:
  files: {command: %q, args: [%q, .], tools: [read_text_file, read_media_file, not_yet], skipMissing: true}
agents: {a: {model: mock/m, tools: [files]}}
`, testenv.Program(t, "node"), script))
	p.write("note.txt", "Buy tea.")
	p.write("dot.png", "\x89PNG\r\n\x1a\npixels")
	const encoded = "iVBORw0KGgpwaXhlbHM="

	printed := p.ok("run", "--format", "events", "--thread", "t", "Look") + p.ok("threads", "show", "t")
	contains(t, printed, "[Image (image/png): ")
	if strings.Contains(printed, encoded) {
		t.Errorf("the image was printed: %s", printed)
	}
	request := model.LastRequest()
	if body := string(request.Body); strings.Count(body, "Buy tea.") != 1 || strings.Count(body, encoded) != 1 || len(request.Last().Media) != 1 {
		t.Errorf("the model got %s", body)
	}
}
