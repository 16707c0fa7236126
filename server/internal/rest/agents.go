package rest

import (
	"net/http"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet"
	"github.com/freshet-run/freshet/internal/outputschema"
	"github.com/freshet-run/freshet/provider/catalog"
	"github.com/freshet-run/freshet/server/internal/front"
	"github.com/freshet-run/freshet/signature"
	"github.com/freshet-run/freshet/thread"
	"github.com/freshet-run/freshet/webhook"
)

type agentPage struct {
	Agents     []agentInfo `json:"agents"`
	NextCursor string      `json:"nextCursor,omitzero"`
}

type agentInfo struct {
	Name        string      `json:"name"`
	Description string      `json:"description"`
	Model       string      `json:"model"`
	Tools       []agentTool `json:"tools"`
	Agents      []subagent  `json:"agents"`
	Store       string      `json:"store,omitzero"` // what thread routes need as ?store=
	Webhook     bool        `json:"webhook"`
	// ClientHistory says that an AG-UI request must bring the whole conversation.
	ClientHistory bool `json:"clientHistory"`

	// With a signature.
	InputSchema jsontext.Value    `json:"inputSchema,omitzero"`
	Inputs      []signature.Field `json:"inputs,omitempty"`
	// With a signature or an output schema.
	Outputs      []signature.Field `json:"outputs,omitempty"`
	OutputSchema jsontext.Value    `json:"outputSchema,omitzero"`

	SystemPrompt string `json:"systemPrompt,omitzero"` // for admins
}

type agentTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Approval    bool   `json:"approval"`
	Hidden      bool   `json:"hidden"`
}

type subagent struct {
	Name        string `json:"name"`
	Description string `json:"description"`
}

func listAgents(r *front.Request) error {
	limit, err := pageLimit(r)
	if err != nil {
		return err
	}
	agents := r.Agents()
	if cursor := r.URL.Query().Get("cursor"); cursor != "" {
		first := slices.Index(agents, r.Agent(cursor))
		if first < 0 {
			return thread.ErrBadCursor
		}
		agents = agents[first:]
	}
	var page agentPage
	if len(agents) > limit {
		agents, page.NextCursor = agents[:limit], agents[limit].Name
	}
	for _, agent := range agents {
		page.Agents = append(page.Agents, describe(r, agent))
	}
	return r.WriteJSON(http.StatusOK, page)
}

func describe(r *front.Request, agent *freshet.Agent) agentInfo {
	info := agentInfo{
		Name: agent.Name, Description: agent.Description, Model: agent.Model.Info().String(),
		Store: r.StoreName(agent.Store), Webhook: webhook.Of(agent) != nil, ClientHistory: agent.History == freshet.HistoryClient,
	}
	for _, t := range agent.Tools {
		info.Tools = append(info.Tools, agentTool{t.Name, t.Description, t.Approval, t.Hidden})
	}
	for _, sub := range agent.Agents {
		info.Agents = append(info.Agents, subagent{sub.Name, sub.Description})
	}
	if sig := agent.Signature; sig != nil {
		info.InputSchema, info.Inputs = sig.InputSchema(), sig.Inputs
	}
	if sig := outputschema.Apply(agent.Signature, agent.OutputSchema); sig != nil {
		info.OutputSchema = agent.OutputSchema
		info.Outputs = slices.DeleteFunc(slices.Clone(sig.Outputs), func(f signature.Field) bool { return f.Internal })
	}
	if r.Caller().Admin {
		info.SystemPrompt = agent.System
	}
	return info
}

type modelList struct {
	Models []string `json:"models"`
}

func listModels(r *front.Request) error {
	vendor, known := catalog.LookupVendor(r.PathValue("provider"))
	if !known {
		return front.Problemf(http.StatusNotFound, "%q is not a known vendor", r.PathValue("provider"))
	}
	return r.WriteJSON(http.StatusOK, modelList{catalog.ModelNames(vendor)})
}
