package server_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/freshettest"
	"github.com/freshet-run/freshet/server"
	"github.com/freshet-run/freshet/signature"
)

const photoURL = "data:image/png;base64,UEhPVE8="

func photoSite(t *testing.T) (*site, *freshettest.Model) {
	sig, err := signature.Parse("complaint:string, photo?:image, stars?:number -> reply:string")
	if err != nil {
		t.Fatal(err)
	}
	model := freshettest.NewModel(freshettest.Say("Reply: Sorry."))
	return newSite(t, server.Options{}, &freshet.Agent{Name: "a", Model: model, Signature: sig}), model
}

// userMessages is a RunAgentInput with a user's message for each text.
func userMessages(texts ...string) string {
	var messages []string
	for i, text := range texts {
		messages = append(messages, fmt.Sprintf(`{"id":"m%d","role":"user","content":%s}`, i, asJSON(text)))
	}
	return `{"protocolVersion":"1.0","threadId":"t","runId":"r","messages":[` + strings.Join(messages, ",") + `]}`
}

func TestAnInvalidInputObjectIsRefusedOverAGUIAsOnRuns(t *testing.T) {
	s, model := photoSite(t)
	type problem struct{ Detail string }
	for _, input := range []string{
		`{"complaint":"Broken","photo":"` + photoURL + `","stars":"five"}`,
		`{"photo":"` + photoURL + `"}`,
		`{"complain":"Broken","foto":"` + photoURL + `"}`,
		`{}`,
	} {
		got := parse[problem](t, s.expect(400, "ann", aguiRoute, userMessages(input)))
		if want := parse[problem](t, s.expect(400, "ann", runRoute, `{"input":`+input+`}`)); got != want {
			t.Errorf("%s: got %q, want %q", input, got, want)
		}
	}
	holds(t, s.expect(400, "ann", aguiRoute, userMessages(`{"complaint":"Broken",}`)), "must be a JSON object")
	if n := len(model.Requests()); n != 0 {
		t.Errorf("the model was called %d times", n)
	}
}

func TestAPhotoOverAGUIIsAnImageAndARefusedInputStaysOut(t *testing.T) {
	s, model := photoSite(t)
	refused, valid := `{"photo":"`+photoURL+`"}`, `{"complaint":"Broken","photo":"`+photoURL+`"}`
	holds(t, s.expect(200, "ann", aguiRoute, userMessages(refused, valid)), `"result":{"reply":"Sorry."}`)
	messages := model.Requests()[0].Messages
	if len(messages) != 1 || len(messages[0].Parts) != 2 {
		t.Fatalf("the model got %+v", messages)
	}
	text, media := messages[0].Text(), messages[0].Parts[1].Media
	if text != "Complaint: Broken\n\nPhoto: [attachment 1]" || media.MIMEType != "image/png" || string(media.Data) != "PHOTO" {
		t.Errorf("the model got %q and %+v", text, media)
	}
}

func TestAPromptMayBeJSON(t *testing.T) {
	s, model := photoSite(t)
	s.run("ann", `{"prompt":"{\"error\":500}"}`)
	holds(t, model.Requests()[0].Messages[0].Text(), `Complaint: {"error":500}`)
}

func TestAgentsShowTheirOutputSchemaButNoExtraBody(t *testing.T) {
	agent := scripted()
	agent.OutputSchema = []byte(`{"properties":{"tags":{"type":"array","items":{"type":"string"}}}}`)
	agent.ExtraBody = []byte(`{"token":"hush"}`)
	list := newSite(t, server.Options{}, agent).get("root", "/v1/agents")
	holds(t, list, `"outputSchema":{"properties"`, `"outputs":[{"name":"tags","type":"string","array":true,"optional":true`)
	lacks(t, list, "hush", "inputSchema")
}
