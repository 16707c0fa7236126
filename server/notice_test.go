package server_test

import (
	"context"
	"slices"
	"testing"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/mockprovider"
	"github.com/freshet-run/freshet/llm"
	"github.com/freshet-run/freshet/server"
)

func TestOnlyAdminsReadWhatAProviderSaidInANotice(t *testing.T) {
	const private = "org-7 at inside.example"
	for name, start := range map[string]func(s *site, who string) string{
		"plain": func(s *site, who string) string { return s.expect(200, who, runRoute, prompt("t")) },
		"AG-UI": func(s *site, who string) string { return s.expect(200, who, aguiRoute, chat("t", "m")) },
		"CopilotKit": func(s *site, who string) string {
			return s.expect(200, who, "POST /copilotkit/agent/a/run", chat("t", "m"))
		},
		"plain stream": func(s *site, who string) string {
			return s.expect(200, who, runRoute, prompt("t"), "Accept", "text/event-stream")
		},
	} {
		t.Run(name, func(t *testing.T) {
			refusing := func() *site {
				refusal := mockprovider.Reply{Status: 400, Error: "temperature is not supported for " + private}
				model := mockprovider.New(t, mockprovider.Chat, refusal, mockprovider.Say("Hello.")).Model()
				return newSite(t, server.Options{}, &freshet.Agent{Name: "a", Model: model, Temperature: new(0.5)})
			}
			holds(t, start(refusing(), "root"), private)

			s := refusing()
			for _, seen := range []string{start(s, "ann"), s.views("ann")} {
				holds(t, seen, "sent again without the temperature", `refused it"`)
				lacks(t, seen, private, "The provider said")
			}
			holds(t, s.views("root"), private)
		})
	}
}

// A noticingModel adds notices to each of a model's turns.
type noticingModel struct {
	llm.Model
	notices []string
}

func (m noticingModel) Stream(ctx context.Context, req *llm.Request, onDelta func(llm.Delta)) (llm.Response, error) {
	response, err := m.Model.Stream(ctx, req, onDelta)
	response.Notices = m.notices
	return response, err
}

func TestNoticesOfASubagentAndOfRelease01AreScreened(t *testing.T) {
	helper := scripted(say("Done."))
	helper.Name, helper.Model = "helper", noticingModel{helper.Model, []string{
		"the temperature was left out: m does not take one",
		"the request was sent again without the temperature, because m refused it: inside.example",
	}}
	lead := scripted(call("helper", `{"task":"Go"}`), say("Done."))
	lead.Agents = []*freshet.Agent{helper}
	s := newSite(t, server.Options{}, lead)

	stream := s.expect(200, "ann", aguiRoute, chat("t", "m"))
	var announced []string
	for _, event := range eventsIn(t, stream) {
		if event.Name == agui.Notice {
			announced = append(announced, parse[struct{ Message string }](t, string(event.Value)).Message)
		}
	}
	stored := parse[freshet.Thread](t, s.get("ann", "/v1/threads/t")).Runs[0].Notices
	want := []string{"the temperature was left out: m does not take one", "the request was sent again without the temperature, because m refused it"}
	if !slices.Equal(announced, want) || !slices.Equal(stored, want) {
		t.Errorf("announced %q and stored %q, want %q", announced, stored, want)
	}
	lacks(t, s.views("ann"), "inside.example")
}
