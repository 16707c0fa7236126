package freshet

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/freshet-run/freshet/internal/journal"
)

// An Interval is one piece of a run's work, with its place in time. It holds no
// arguments and no results.
type Interval struct {
	Type  string    `json:"type"` // "run", "model", "tool", "agent" or "compaction"
	RunID string    `json:"runId"`
	Name  string    `json:"name,omitzero"` // of the agent, model or tool
	Start time.Time `json:"start"`
	End   time.Time `json:"end,omitzero"` // zero while the work goes on
	// SubagentRunID names the invocation that did the work, or that an
	// interval of type "agent" is.
	SubagentRunID string `json:"subagentRunId,omitzero"`
	// ParentSubagentRunID names the invocation that called an agent.
	ParentSubagentRunID string `json:"parentSubagentRunId,omitzero"`
	ToolCallID          string `json:"toolCallId,omitzero"` // of a tool or an agent
	MessageID           string `json:"messageId,omitzero"`  // the last that a run was given
	Failed              bool   `json:"failed,omitzero"`
	Usage               *Usage `json:"usage,omitzero"` // of a model

	// A compaction leaves the model a summary and the messages with these ids.
	Summary   string   `json:"summary,omitzero"`
	Kept      []string `json:"kept,omitempty"`
	Shortened []string `json:"shortened,omitempty"`
}

// Timeline returns the intervals of a thread's run, or of all its runs if runID is
// empty, in the order in which they were stored. A model call has an interval once
// it has ended.
func (t *Threads) Timeline(ctx context.Context, threadID, runID string) ([]Interval, error) {
	open := journal.OpenRun
	if runID == "" {
		open = journal.OpenWhole
	}
	log, _, err := t.read(ctx, open, threadID, runID)
	if err != nil {
		return nil, err
	}
	var intervals []Interval
	for _, run := range log.Runs {
		if runID == "" || run.RunID == runID {
			intervals = append(intervals, timelineOf(run)...)
		}
	}
	return intervals, nil
}

// A timeline reads intervals off one run's records.
type timeline struct {
	intervals []Interval
	at        map[string]int       // the interval of each call, by its id
	tools     map[string]string    // the tool of each call
	ready     map[string]time.Time // when each invocation could last ask its model
}

func timelineOf(run *journal.Run) []Interval {
	t := timeline{at: map[string]int{}, tools: map[string]string{}, ready: map[string]time.Time{"": run.Started.UTC()}}
	t.intervals = []Interval{{Type: "run", RunID: run.RunID, Name: run.Agent, Start: run.Started.UTC()}}
	for _, record := range run.Records {
		if record.Detached == nil { // which a client causes, at any moment
			t.read(record)
		}
	}
	return t.intervals
}

func (t *timeline) read(record journal.Record) {
	now, invocation := time.UnixMilli(record.Time).UTC(), record.Invocation
	interval := Interval{RunID: t.intervals[0].RunID, SubagentRunID: invocation, Start: now}
	for _, call := range modelCalls(&journal.Run{Records: []journal.Record{record}}) {
		model := interval
		model.Type, model.Name, model.Usage = "model", call.Provider+"/"+call.Model, &call.Usage
		model.Start, model.End = t.ready[invocation], now
		model.Failed = record.Spend != nil && record.Spend.Retried
		t.intervals = append(t.intervals, model)
	}
	t.ready[invocation] = now

	switch {
	case record.Input != nil && invocation == "":
		t.intervals[0].MessageID = record.Input[len(record.Input)-1].ID
	case record.Turn != nil:
		for _, call := range record.Turn.Message.Calls() {
			t.tools[call.ID] = call.Name
		}
	case record.Call != nil:
		t.call(interval, record.Call.ID)
	case record.Enter != nil:
		entered := t.call(interval, record.Enter.CallID)
		entered.Type, entered.Name = "agent", record.Enter.Agent
		entered.SubagentRunID, entered.ParentSubagentRunID = invocation, record.Enter.Parent
	case record.Result != nil:
		call := t.call(interval, record.Result.Message.CallID)
		call.End, call.Failed = now, record.Result.Message.IsError
		if call.Type == "tool" { // its own time, without that of storing the call
			call.Start = now.Add(-time.Duration(record.Result.Duration) * time.Millisecond)
		}
		if record.Result.Call != nil && call.Name == "" {
			call.Name = record.Result.Call.Name
		}
	case record.Checkpoint != nil:
		interval.Type, interval.End, interval.Summary = "compaction", now, record.Checkpoint.Summary
		interval.Kept, interval.Shortened = record.Checkpoint.Keep, slices.Sorted(maps.Keys(record.Checkpoint.Limits))
		t.intervals = append(t.intervals, interval)
	case record.End != nil:
		t.intervals[0].Failed = errorOf(record.End) != nil
		for i := range t.intervals {
			if t.intervals[i].End.IsZero() { // the run, and sub-agents that wait for an approval
				t.intervals[i].End = now
			}
		}
	}
}

// call returns the interval of a call, which begins as given if it has none yet.
func (t *timeline) call(begin Interval, id string) *Interval {
	if _, ok := t.at[id]; !ok {
		begin.Type, begin.Name, begin.ToolCallID = "tool", t.tools[id], id
		t.at[id], t.intervals = len(t.intervals), append(t.intervals, begin)
	}
	return &t.intervals[t.at[id]]
}
