package mcptool_test

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/internal/transcript"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/tool"
	"github.com/freshet-run/freshet/tool/mcptool"
)

func picture(t *testing.T) []byte {
	var data bytes.Buffer
	must(t, png.Encode(&data, image.NewGray(image.Rect(0, 0, 40, 40))))
	return data.Bytes()
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// filesystem starts the real filesystem server on a folder with a few files.
func filesystem(t *testing.T) *mcptool.Server {
	script := testenv.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js")
	dir := t.TempDir()
	for name, data := range map[string][]byte{
		"a.txt": []byte("Köln\n\"quoted\"\n"), "b.json": []byte(`{"id": 7}`), "dot.png": picture(t),
		"paper.pdf": []byte("%PDF-1.7\n%%EOF\n"), "fake.png": []byte("no image"),
	} {
		must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	return connect(t, "files", &mcptool.Options{Command: testenv.Program(t, "node"), Args: []string{script, dir}, Dir: dir})
}

func TestFilesystem(t *testing.T) {
	files := filesystem(t)
	for _, c := range [][3]string{
		{"read_text_file", "a.txt", "Köln\n\"quoted\"\n"},
		{"read_text_file", "b.json", `{"id": 7}`},
		{"list_directory", ".", "[FILE] a.txt\n[FILE] b.json\n[FILE] dot.png\n[FILE] fake.png\n[FILE] paper.pdf"},
		{"read_media_file", "dot.png", `[Image (image/png): /media/"\x89PNG"]`},
	} {
		if got := mustRun(t, files, c[0], fmt.Sprintf(`{"path":%q}`, c[1])); got != c[2] {
			t.Errorf("%s %s: got %q, want %q", c[0], c[1], got, c[2])
		}
	}

	for _, target := range []mock.Target{mock.OpenAIChat, mock.Responses, mock.Anthropic, mock.Gemini} {
		for name, attached := range map[string]int{"dot.png": 1, "paper.pdf": 1, "fake.png": 0} {
			t.Run(target.String()+" "+name, func(t *testing.T) {
				model := mock.New(t, target, mock.Call("read_media_file", `{"path":"`+name+`"}`), mock.Say("Seen."))
				ask(t, newRuntime(t), &freshet.Agent{Name: "a", Model: model.Model(), Tools: mcptool.Merge(nil, files)})
				if got := model.LastRequest().Last().Media; len(got) != attached {
					t.Errorf("the model got the files %v", got)
				}
				data := base64.StdEncoding.EncodeToString(picture(t))
				if n := strings.Count(string(model.LastRequest().Body), data); name == "dot.png" && n != 1 {
					t.Errorf("the image was sent %d times", n)
				}
			})
		}
	}
}

func imageServer(t *testing.T, images ...[]byte) *mcptool.Server {
	result := &mcp.CallToolResult{}
	for _, data := range images {
		result.Content = append(result.Content, &mcp.ImageContent{MIMEType: "image/png", Data: data})
	}
	return connect(t, "s", serve(t, newServer(map[string]handler{"shot": answers(result)})))
}

func mediaIn(request llm.Request) (files [][]byte) {
	for _, m := range request.Messages {
		for _, part := range m.Parts {
			if part.Media != nil {
				files = append(files, part.Media.Data)
			}
		}
	}
	return files
}

func TestAnImageStaysWithItsThread(t *testing.T) {
	model := freshettest.NewModel(call("shot"), say, say, say)
	agent := &freshet.Agent{Name: "a", Model: model, History: freshet.HistoryClient, Tools: mcptool.Merge(nil, imageServer(t, picture(t)))}
	rt := newRuntime(t)
	ask(t, rt, agent)
	stored, err := rt.Threads(nil).Get(t.Context(), "t")
	must(t, err)

	// The client's copy has only the result's text.
	held, err := transcript.FromAGUI(stored.Messages)
	must(t, err)
	_, err = rt.Run(t.Context(), agent, freshet.Input{Thread: "t", Messages: append(held, llm.Text(llm.User, "And now?"))})
	must(t, err)

	var export bytes.Buffer
	must(t, rt.Threads(nil).Export(t.Context(), &export, "t"))
	other := newRuntime(t)
	_, err = other.Threads(nil).Import(t.Context(), &export, "")
	must(t, err)
	ask(t, other, agent)

	for i, request := range model.Requests()[1:] {
		if files := mediaIn(request); len(files) != 1 || !bytes.Equal(files[0], picture(t)) {
			t.Errorf("request %d has %d files", i+1, len(files))
		}
	}
	seen := views(t, rt, "root")
	if !strings.Contains(seen, "/v1/threads/t/media/") || strings.Contains(seen, base64.StdEncoding.EncodeToString(picture(t))[:20]) {
		t.Errorf("callers must get the URL and not the bytes: %s", seen)
	}
}

func TestAnImageForATextOnlyModel(t *testing.T) {
	model := mock.New(t, mock.Groq, mock.Call("shot", "{}"), mock.Say("Done."))
	result := ask(t, newRuntime(t), &freshet.Agent{Name: "a", Model: model.Model(), Tools: mcptool.Merge(nil, imageServer(t, picture(t)))})
	last := model.LastRequest().Last()
	if len(last.Media) > 0 || !strings.Contains(last.Text, "[Image (image/png): ") || !strings.Contains(fmt.Sprint(result.Notices), "left out") {
		t.Errorf("the model got %+v, and the notices are %q", last, result.Notices)
	}
}

func TestAHiddenToolsImageIsHidden(t *testing.T) {
	tools := imageServer(t, picture(t)).Tools()
	tools[0].Hidden = true
	model := freshettest.NewModel(call("shot"), say)
	rt := newRuntime(t, &freshet.Agent{Name: "a", Model: model, Tools: tools})
	seen := send(t, rt, "ann", "POST", "/v1/agents/a/runs", `{"threadId":"t","prompt":"Go"}`) + views(t, rt, "ann")
	if len(mediaIn(model.Requests()[1])) != 1 || strings.Contains(seen, "/media/") || strings.Contains(seen, "iVBOR") {
		t.Errorf("the image must be for the model only; the user got %s", seen)
	}
}

func TestLimitsOnAttachedMedia(t *testing.T) {
	small := picture(t)
	large := append(picture(t), make([]byte, tool.MaxAttachedBytes/2)...)
	for want, c := range map[string]struct {
		images   [][]byte
		attached int
	}{
		"at most 8 files":       {[][]byte{small, small, small, small, small, small, small, small, small}, 8},
		"takes at most 3932160": {[][]byte{large, large, small}, 2},
	} {
		model := freshettest.NewModel(call("shot"), say)
		result := ask(t, newRuntime(t), &freshet.Agent{Name: "a", Model: model, Tools: mcptool.Merge(nil, imageServer(t, c.images...))})
		text := toolResults(result)
		if got := len(mediaIn(model.Requests()[1])); got != c.attached || strings.Count(text, want) != 1 || strings.Count(text, "/media/") != len(c.images) {
			t.Errorf("%d files were attached, with the text %s", got, text)
		}
	}
}

func TestStructuredContentIsSentOnce(t *testing.T) {
	type object = map[string]any
	long := strings.Repeat("word ", 20)
	for _, c := range []struct {
		texts []string
		data  any
		added string
	}{
		{[]string{"hi"}, object{"data": object{"anyName": "hi"}}, ""},
		{[]string{"[1, 2.0]"}, object{"rows": []any{1, 2}}, ""},
		{[]string{"a", "b"}, object{"result": []any{"a", "b"}}, ""},
		{[]string{`{"a":1}`, `{"a":2}`}, object{"result": []any{object{"a": 1}, object{"a": 2}}}, ""},
		{[]string{"a", "b"}, object{"out": "a\nb"}, ""},
		{[]string{"hi"}, object{"content": []any{object{"type": "text", "text": "hi"}}}, ""},
		{[]string{long}, object{"text": long, "more": true}, `{"more":true,"text":"[as above]"}`},
		{[]string{"7"}, object{"id": 7, "count": 7}, `{"count":7,"id":7}`},
		{[]string{"a"}, object{"result": []any{"a", "b"}}, `{"result":["a","b"]}`},
		{[]string{"Done"}, object{"errors": []any{}}, `{"errors":[]}`},
		{[]string{`{"id":9007199254740992}`}, object{"id": 9007199254740993}, `{"id":9007199254740993}`},
	} {
		result := &mcp.CallToolResult{StructuredContent: c.data}
		for _, part := range c.texts {
			result.Content = append(result.Content, &mcp.TextContent{Text: part})
		}
		want := strings.TrimSuffix(strings.Join(c.texts, "\n")+"\n"+c.added, "\n")
		if got := mustRun(t, connect(t, "s", serve(t, newServer(map[string]handler{"get": answers(result)}))), "get", "{}"); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
