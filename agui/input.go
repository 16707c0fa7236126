package agui

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Input is the protocol's RunAgentInput: the body with which a client starts
// a run.
type Input struct {
	ThreadID string `json:"threadId"`
	RunID    string `json:"runId"`
	// ProtocolVersion is empty for a client from before 1.0.
	ProtocolVersion string         `json:"protocolVersion,omitzero"`
	Messages        []Message      `json:"messages"`
	Tools           []Tool         `json:"tools,omitempty"`
	Context         []Context      `json:"context,omitempty"`
	State           jsontext.Value `json:"state,omitzero"`
	ForwardedProps  jsontext.Value `json:"forwardedProps,omitzero"`
	Resume          []Resume       `json:"resume,omitempty"`
}

// A Resume answers an [Interrupt].
type Resume struct {
	InterruptID string       `json:"interruptId"`
	Status      ResumeStatus `json:"status"`
	// Payload, for an approval, is {"approved": bool}, with "editedArgs" to
	// replace the call's arguments or a "reason" for the model to read.
	Payload jsontext.Value `json:"payload,omitzero"`
}

// A ResumeStatus says whether an interrupt was answered.
type ResumeStatus string

// The statuses.
const (
	ResumeResolved  ResumeStatus = "resolved"
	ResumeCancelled ResumeStatus = "cancelled"
)

// Validate reports a malformed entry.
func (r *Resume) Validate() error {
	if r.InterruptID == "" {
		return errors.New("interruptId is required")
	}
	if r.Status != ResumeResolved && r.Status != ResumeCancelled {
		return fmt.Errorf("status is %q, not %s or %s", r.Status, ResumeResolved, ResumeCancelled)
	}
	return nil
}

// A Tool is one that the client runs itself.
type Tool struct {
	Name        string         `json:"name"`
	Description string         `json:"description"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
}

// A Context is something that the application wants the model to know.
type Context struct {
	Description string `json:"description"`
	Value       string `json:"value"`
}

// Validate reports a known field that is malformed. It accepts what a later
// version of the protocol may add, such as a new kind of part.
func (in *Input) Validate() error {
	major, _, _ := strings.Cut(in.ProtocolVersion, ".")
	if n, err := strconv.Atoi(major); err == nil && n > 1 {
		return fmt.Errorf("protocolVersion is %s, but this server speaks %s", in.ProtocolVersion, Version)
	}
	if in.Messages == nil {
		return errors.New("messages is required")
	}
	for i := range in.Messages {
		if err := in.Messages[i].validate(); err != nil {
			return fmt.Errorf("messages[%d]: %w", i, err)
		}
	}
	for i, tool := range in.Tools {
		if tool.Name == "" {
			return fmt.Errorf("tools[%d]: name is required", i)
		}
	}
	for i := range in.Resume {
		if err := in.Resume[i].Validate(); err != nil {
			return fmt.Errorf("resume[%d]: %w", i, err)
		}
	}
	return nil
}

func (m *Message) validate() error {
	switch m.Role {
	case RoleActivity:
		return nil
	case RoleUser, RoleAssistant, RoleTool, RoleSystem, RoleDeveloper, RoleReasoning:
	default:
		return fmt.Errorf("%q is not a role", m.Role)
	}
	switch {
	case m.ID == "":
		return errors.New("id is required")
	case m.Role == RoleUser && m.Content == nil:
		return errors.New("content is required")
	case m.Content != nil && m.Content.Object != nil:
		return errors.New("content must be a string or a list of parts")
	case m.Role == RoleTool && m.ToolCallID == "":
		return errors.New("toolCallId is required")
	}
	return nil
}
