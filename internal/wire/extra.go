package wire

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// reservedMembers are the members of request bodies that a run depends on, each
// with the reason. Paths are in lower case and have no underscores, since Gemini
// takes two spellings. One list serves all wires, as an agent may fall back from
// one to another.
var reservedMembers = map[string]string{
	"model":    "set the agent's model instead",
	"messages": ownHistory, "input": ownHistory, "contents": ownHistory, "previousresponseid": ownHistory, "conversation": ownHistory,
	"system": useInstructions, "instructions": useInstructions, "systeminstruction": useInstructions,
	"tools": useTools, "functions": useTools,
	"toolchoice": useToolChoice, "functioncall": useToolChoice, "toolconfig.functioncallingconfig": useToolChoice,
	"stream": onlyStreams, "background": onlyStreams,
	"n": oneReply, "generationconfig.candidatecount": oneReply,
}

const (
	ownHistory      = "the conversation comes from the thread"
	useInstructions = "set the agent's instructions instead"
	useTools        = "set the agent's tools instead"
	useToolChoice   = "it would apply to every step, so set toolChoice instead"
	onlyStreams     = "replies are always streamed"
	oneReply        = "a run reads only one reply"
)

// CheckExtraBody reports why [llm.Request.ExtraBody] cannot have this value.
func CheckExtraBody(extra jsontext.Value) error {
	if len(extra) == 0 {
		return nil
	}
	var members map[string]any
	if err := json.Unmarshal(extra, &members); err != nil || members == nil {
		return errors.New("extraBody must be a JSON object that names each member once")
	}
	return checkMembers(members, "")
}

func checkMembers(members map[string]any, parent string) error {
	for _, name := range slices.Sorted(maps.Keys(members)) {
		path := parent + name
		if reason, reserved := reservedMembers[strings.ToLower(strings.ReplaceAll(path, "_", ""))]; reserved {
			return fmt.Errorf("extraBody cannot set %q: %s", path, reason)
		}
		if inner, ok := members[name].(map[string]any); ok && parent == "" {
			if err := checkMembers(inner, path+"."); err != nil {
				return err
			}
		}
	}
	return nil
}
