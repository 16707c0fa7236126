package journal

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"time"

	"github.com/freshet-run/freshet/llm"
)

// A Run is the part of a log from one [Start] to its [End].
type Run struct {
	Start
	Started time.Time
	// Records holds all that came after the start, in order.
	Records []Record
	// Entered holds the Enter records of the sub-agents that are at work.
	Entered []Record

	Lease    Lease
	Resumes  int // how often it was taken from an owner that had gone silent
	Detached bool

	End   *End // nil while the run is open
	Ended time.Time

	Seq int64 // of its first entry
}

// LastTurn returns the latest turn of the run's own agent, or nil.
func (r *Run) LastTurn() *Turn {
	for _, record := range slices.Backward(r.Records) {
		if record.Turn != nil && record.Invocation == "" {
			return record.Turn
		}
	}
	return nil
}

// AgentNames returns the agent of each invocation in the run.
func (r *Run) AgentNames() map[string]string {
	names := map[string]string{"": r.Agent}
	for _, record := range r.Records {
		if record.Enter != nil {
			names[record.Invocation] = record.Enter.Agent
		}
	}
	return names
}

// HasHadOwner is false for a run that is still in the queue.
func (r *Run) HasHadOwner() bool {
	return slices.ContainsFunc(r.Records, func(r Record) bool { return r.Lease != nil && r.Lease.Owner != "" })
}

// IsEntered reports whether a sub-agent's invocation is at work.
func (r *Run) IsEntered(invocation string) bool {
	return slices.ContainsFunc(r.Entered, func(r Record) bool { return r.Invocation == invocation })
}

// ModelCall returns the model and the usage of a record that stands for a request which
// may have cost something. The usage is nil if the provider gave none.
func (r *Record) ModelCall() (origin llm.Origin, usage *llm.Usage, ok bool) {
	switch {
	case r.Turn != nil:
		origin, usage = r.Turn.Message.Origin, r.Turn.Usage
	case r.Spend != nil && !r.Spend.Free:
		origin, usage = r.Spend.Origin, r.Spend.Usage
	default:
		return origin, nil, false
	}
	if usage != nil {
		// Some vendors report details that exceed the counts of which they are a part.
		usage = new(*usage)
		usage.ReasoningTokens = min(usage.ReasoningTokens, usage.OutputTokens)
		usage.CacheReadTokens = min(usage.CacheReadTokens, usage.InputTokens)
		usage.CacheWriteTokens = min(usage.CacheWriteTokens, usage.InputTokens-usage.CacheReadTokens)
	}
	return origin, usage, true
}

// Digest returns a short name for a list of strings, safe in any key or URL.
func Digest(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return base32.StdEncoding.WithPadding(base32.NoPadding).EncodeToString(hash.Sum(nil)[:16])
}
