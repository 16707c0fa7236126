package runtest

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/freshet-run/freshet/agui"
	"github.com/freshet-run/freshet/internal/aguicheck"
)

// Judge has the real client read a run of the thread, starting with the messages
// that the run did not stream, and checks that it ends up with the thread.
func (f *Fixture) Judge(events []agui.Event) {
	f.T.Helper()
	if !aguicheck.Available() {
		return
	}
	stored := f.Thread().Messages
	streamed := func(m agui.Message) bool {
		return slices.ContainsFunc(events, func(e agui.Event) bool {
			return e.MessageID == m.ID || e.Type == agui.ToolCallStart && e.ParentMessageID == m.ID
		})
	}
	held := slices.DeleteFunc(slices.Clone(stored), streamed)
	got := aguicheck.Recorded(f.T, events, map[string]any{"messages": held}).Messages
	Equal(f.T, Summarise(got), Summarise(stored))
}

// Summarise lists what messages show. Parallel sub-agents' come last, sorted,
// since a client has them in the order in which they began.
func Summarise(messages []agui.Message) []string {
	var own, others []string
	for _, m := range messages {
		if m.Role == agui.RoleActivity || m.Content.String() == "" && m.ToolCalls == nil && m.Role != agui.RoleTool {
			continue
		}
		line, _ := json.Marshal(m)
		if m.SubagentRunID == "" {
			own = append(own, string(line))
		} else {
			others = append(others, string(line))
		}
	}
	slices.Sort(others)
	return append(own, others...)
}

// Equal fails the test unless got equals want.
func Equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// Contains fails the test unless text has each of wants.
func Contains(t testing.TB, text string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(text, want) {
			t.Errorf("%.200q is missing from:\n%.1500s", want, text)
		}
	}
}

// Lacks fails the test if text has unwanted.
func Lacks(t testing.TB, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%q should not be in:\n%s", unwanted, text)
	}
}

// LastSaw checks the conversation in the provider's last request.
func (f *Fixture) LastSaw(want string) {
	f.T.Helper()
	Equal(f.T, strings.TrimSpace(f.Mock.LastRequest().Transcript()), want)
}
