package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	mock "github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/internal/testenv"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/signature"
)

// crewProject has an AxCrew file: a manager with the given outputs, and the
// tutor that it may ask. The replies are for both, in order.
func crewProject(t *testing.T, outputs string, replies ...mock.Reply) (*project, *mock.Server) {
	for i := range replies {
		replies[i].Usage = &llm.Usage{InputTokens: 100, OutputTokens: 10}
	}
	model := mock.New(t, mock.Chat, replies...)
	common := fmt.Sprintf(`"provider": "openai", "providerKeyName": "CREW_KEY", "apiURL": %q, "ai": {"model": "invented"}`, model.URL())
	p := newProject(t, "")
	p.env = []string{"CREW_KEY=" + mock.Key}
	p.write("crew.json", fmt.Sprintf(`{"crew": [
		{"name": "Manager", "description": "Answers", "prompt": "Ask the tutor.", "signature": "question:string -> %s", %s,
		 "agents": ["Math Tutor"], "functions": ["DaysBetweenDates"]},
		{"name": "Math Tutor", "description": "Solves problems", "signature": "problem:string -> solution:string", %[2]s,
		 "functions": ["DaysBetweenDates"], "examples": [{"problem": "1+1", "solution": "two"}]}]}`, outputs, common))
	return p, model
}

// mergeChunks joins chunks as a client does, and returns the last version.
func mergeChunks(t *testing.T, lines string) (fields map[string]any, version int) {
	fields = map[string]any{}
	for line := range strings.Lines(lines) {
		chunk := decode[freshet.Chunk](t, line)
		if chunk.Version != version {
			clear(fields)
			version = chunk.Version
		}
		for name, value := range chunk.Delta {
			if before, isText := fields[name].(string); isText {
				value = before + value.(string)
			}
			fields[name] = value
		}
	}
	return fields, version
}

func TestCrewStreamsFields(t *testing.T) {
	const one, two = "reply:string", "reply:string, score:number"
	done := mock.Say("Reply: it is four")
	for name, c := range map[string]struct {
		outputs string
		replies []mock.Reply
		want    string
		version int
	}{
		"text before a call":    {one, []mock.Reply{mock.Say("Let me ask.").AndCall("mathTutor", `{"problem":"2+2"}`), mock.Say("Solution: four"), done}, "map[reply:it is four]", 0},
		"text before the label": {one, []mock.Reply{mock.Say("Sure thing!\nReply: it is four")}, "map[reply:it is four]", 0},
		"bold labels":           {two, []mock.Reply{mock.Say("**Reply:** it is four\n**Score:** 3")}, "map[reply:it is four score:3]", 0},
		"failed validation":     {two, []mock.Reply{mock.Say("Reply: first try\nScore: abc"), mock.Say("Reply: second\nScore: 3")}, "map[reply:second score:3]", 1},
		"no ending":             {one, []mock.Reply{{Text: "Reply: half an ans", Cut: true}, done}, "map[reply:it is four]", 1},
		"a tool that fails":     {one, []mock.Reply{mock.Call("DaysBetweenDates", `{"startDate":"soon","endDate":"later"}`), done}, "map[reply:it is four]", 0},
		"an unknown tool":       {one, []mock.Reply{mock.Call("teleport", `{}`), done}, "map[reply:it is four]", 0},
	} {
		t.Run(name, func(t *testing.T) {
			p, model := crewProject(t, c.outputs, c.replies...)
			lines := p.ok("run", "-c", "crew.json", "--format", "fields", "--input", `{"question":"2+2?"}`)
			if fields, version := mergeChunks(t, lines); fmt.Sprint(fields) != c.want || version != c.version || len(model.Requests()) != len(c.replies) {
				t.Errorf("after %d requests, got:\n%s", len(model.Requests()), lines)
			}
		})
	}
}

func TestCrewShowsItsSubagents(t *testing.T) {
	p, model := crewProject(t, "reply:string",
		mock.Call("mathTutor", `{"problem":"days in January"}`),
		mock.Call("DaysBetweenDates", `{"startDate":"2027-01-01","endDate":"2027-02-01"}`),
		mock.Say("Solution: thirty-one"), mock.Say("Reply: It has 31."))
	out := p.run("run", "-c", "crew.json", "How long is January?")
	if out.code != 0 || out.stdout != "reply: It has 31.\n" {
		t.Errorf("got %+v", out)
	}
	indent := func(text string) int {
		lines := strings.Split(out.stderr, "\n")
		line := lines[max(0, slices.IndexFunc(lines, func(line string) bool { return strings.Contains(line, text) }))]
		return len(line) - len(strings.TrimLeft(line, " "))
	}
	for _, text := range []string{"→ DaysBetweenDates", "← DaysBetweenDates: 31", "thirty-one"} {
		if indent(text) <= indent("→ mathTutor") {
			t.Errorf("%q is not indented in:\n%s", text, out.stderr)
		}
	}
	manager, tutor := model.Requests()[0], model.Requests()[1]
	contains(t, manager.System+manager.Header.Get("Authorization"), "Ask the tutor.", mock.Key)
	contains(t, tutor.System+tutor.Transcript(), "Solves problems", "assistant: Solution: two", "user: Problem: days in January")
	if manager.Temperature == nil || *manager.Temperature != 0 || strings.Contains(tutor.Transcript(), "How long") {
		t.Errorf("the requests were %s and %s", manager.Body, tutor.Body)
	}
}

func TestCrewResultsAreTrue(t *testing.T) {
	for name, c := range map[string]struct {
		replies []mock.Reply
		finish  freshet.FinishReason
		tokens  int
	}{
		"a parent and its child": {[]mock.Reply{mock.Call("mathTutor", `{"problem":"2+2"}`), mock.Say("Solution: 4"), mock.Say("Score: 4")}, freshet.FinishStop, 330},
		"a failed attempt":       {[]mock.Reply{mock.Say("Score: abc"), mock.Say("Score: 4")}, freshet.FinishStop, 220},
		"no valid answer":        {slices.Repeat([]mock.Reply{mock.Say("Score: abc")}, 4), freshet.FinishError, 440},
		"a cut-off answer":       {[]mock.Reply{{Text: "Score: 4", Finish: llm.FinishLength}}, freshet.FinishLength, 110},
		"a refused key":          {[]mock.Reply{mock.Fail(http.StatusUnauthorized)}, freshet.FinishError, 0},
	} {
		t.Run(name, func(t *testing.T) {
			p, _ := crewProject(t, "score:number", c.replies...)
			out := p.run("run", "-c", "crew.json", "--format", "json", "2+2?")
			result := decode[freshet.Result](t, out.stdout)
			if result.FinishReason != c.finish || (out.code == 0) != (c.finish == freshet.FinishStop) || result.Usage.TotalTokens != c.tokens || result.Usage.CostUSD != nil {
				t.Errorf("exit %d with %s", out.code, out.stdout)
			}
		})
	}
}

func TestCrewOverHTTP(t *testing.T) {
	p, _ := crewProject(t, "reply:string", mock.Say("Solution: four"))
	result := p.serve("-c", "crew.json").result("Math%20Tutor", `{"input":{"problem":"2+2"}}`)
	if string(result.OutputFields) != `{"solution":"four"}` {
		t.Errorf("got %+v", result)
	}
}

type checkReport struct {
	Agents []struct {
		Name            string
		Inputs, Outputs []signature.Field
	}
}

func TestCheckListsFieldsAndWarnings(t *testing.T) {
	p := newProject(t, `crew:
- name: Writer
  signature: topic, tone?:string -> notes!:string, tags:string[]
  provider: openai
  ai: {model: gpt-4o-mini}
  functions: [PostToBlog]
  ace: {compileOnStart: true}
agents: {plain: {model: ollama/m}}`)
	out := p.run("check", "--json")
	contains(t, out.stdout, `{"name":"plain","inputs":[],"outputs":[]}`,
		`{"name":"tone","type":"string","array":false,"optional":true,"internal":false}`,
		`"outputs":[{"name":"notes","type":"string","array":false,"optional":false,"internal":true},{"name":"tags","type":"string","array":true,`)
	contains(t, out.stderr, `freshet.yaml:6: crew[0].functions[0]: the function "PostToBlog" is not registered`, "freshet.yaml:7: crew[0].ace:")
	run := p.run("run", "--agent", "Writer", "tea")
	contains(t, run.stderr, "PostToBlog")
	if out.code != 0 || run.code != 2 {
		t.Errorf("check exits with %d, and run with %d", out.code, run.code)
	}
}

func TestPublishedCrewsLoad(t *testing.T) {
	files, _ := filepath.Glob(testenv.Fixtures(t, "crew", "configs", "*.json"))
	if len(files) == 0 {
		t.Fatal("there are no crews among the fixtures")
	}
	for _, file := range files {
		data, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		written := decode[struct{ Crew []struct{ Name string } }](t, string(data)).Crew
		listed := decode[checkReport](t, newProject(t, "").ok("check", "--json", "-c", file)).Agents
		for i, agent := range written {
			if len(listed) != len(written) || listed[i].Name != agent.Name || len(listed[i].Inputs) == 0 || len(listed[i].Outputs) == 0 {
				t.Fatalf("%s lists %+v", file, listed)
			}
		}
	}
}
