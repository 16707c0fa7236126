package wire

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/freshet-run/freshet/internal/redact"
	"github.com/freshet-run/freshet/llm"
)

// The limits of one reply. The longest that models write today is about 2 MB.
const (
	maxReplyBytes = 32 << 20
	maxParts      = 10_000
)

var errTooLarge = fmt.Errorf("the reply is over the limit of %d MiB or %d parts; set maxOutputTokens", maxReplyBytes>>20, maxParts)

// A Reply gathers a model's turn from a decoder, and passes on its deltas.
type Reply struct {
	// Request is the request that this answers.
	Request *FittedRequest
	// Finish is set when the provider says why the turn ended. After that, the body
	// may end without an error. FinishStop becomes FinishToolCalls if there are calls.
	Finish llm.Finish
	// Refused says that the text is a refusal, whatever the finish reason.
	Refused bool
	Usage   llm.Usage // zero until reported

	onDelta func(llm.Delta)
	parts   []*Part // a call is added only once it has a name
	opened  int     // parts, including calls without a name
	calls   int     // calls that have a name
	unnamed int     // calls that have arguments and no name yet
	size    int     // bytes, counted against maxReplyBytes
	ended   bool
}

// A Part is a part of a reply that may still grow.
type Part struct {
	Type     llm.PartType
	ID, Name string // of a call; set by [Reply.Identify]
	// Fallback is a call's arguments if no others come. Servers announce a
	// call with "{}" and then stream the real ones.
	Fallback string
	// Opaque, if set, returns what the provider wants back with the part. It
	// is called when the reply is over.
	Opaque func() jsontext.Value

	text   strings.Builder
	number int // among the calls
	// held says that a call's arguments go out only when they are whole, because
	// their members have to be renamed first.
	held bool
}

// Text returns the part's text, reasoning or arguments so far.
func (p *Part) Text() string { return p.text.String() }

// Open starts a new part.
func (r *Reply) Open(kind llm.PartType) *Part {
	part := &Part{Type: kind}
	r.opened++
	if kind != llm.CallPart {
		r.parts = append(r.parts, part)
	}
	return part
}

// Current returns the last part if it is of this kind and has no opaque data, or
// else a new one. It is for wires that do not mark where parts begin.
func (r *Reply) Current(kind llm.PartType) *Part {
	if n := len(r.parts); n > 0 && r.parts[n-1].Type == kind && r.parts[n-1].Opaque == nil {
		return r.parts[n-1]
	}
	return r.Open(kind)
}

// Append adds to a part's text, reasoning or arguments.
func (r *Reply) Append(part *Part, text string) {
	if text == "" {
		return
	}
	r.size += len(text)
	part.text.WriteString(text)
	switch {
	case part.held:
	case part.Type != llm.CallPart || part.Name != "":
		r.onDelta(llm.Delta{Type: part.Type, Text: text, Call: part.number})
	case part.text.Len() == len(text):
		r.unnamed++
	}
}

// Complete appends the rest of a part's text, for wires that repeat the whole text
// at the end. If that contradicts the deltas already sent, it is ignored.
func (r *Reply) Complete(part *Part, whole string) {
	if rest, ok := strings.CutPrefix(whole, part.Text()); ok {
		r.Append(part, rest)
	}
}

// Identify gives a call its id and name. The first of each that is not empty
// counts. The call's deltas are held back until it has a name.
func (r *Reply) Identify(call *Part, id, name string) {
	if call.ID == "" {
		call.ID = id
		r.size += len(id)
	}
	if call.Name != "" || name == "" {
		return
	}
	if call.text.Len() > 0 {
		r.unnamed--
	}
	call.Name, call.number = name, r.calls
	r.calls++
	r.size += len(name)
	r.parts = append(r.parts, call)
	call.held = r.Request.renamings[name] != nil
	first := llm.Delta{Type: llm.CallPart, Call: call.number, ID: call.ID, Name: name}
	if !call.held {
		first.Text = call.Text()
	}
	r.onDelta(first)
}

// release sends the arguments of a held call, with their original member names.
func (r *Reply) release(call *Part) {
	arguments := r.Request.renamings.Restore(call.Name, call.Text())
	r.size -= call.text.Len()
	call.text.Reset()
	call.held = false
	r.Append(call, arguments)
}

// FixedOpaque returns a [Part.Opaque] for data that is already whole.
func (r *Reply) FixedOpaque(wire string, v any) func() jsontext.Value {
	opaque := EncodeOpaque(wire, v)
	r.size += len(opaque)
	return func() jsontext.Value { return opaque }
}

// EntryBytes is about what it costs a decoder to keep track of one more thing.
const EntryBytes = 128

// CountBytes adds memory that a decoder uses for itself to the reply's size, which is limited.
func (r *Reply) CountBytes(bytes int) { r.size += bytes }

// Unfinished ends the turn as cut short, for a reason other than the limit on
// its length.
func (r *Reply) Unfinished(reason string) {
	r.Finish = llm.FinishLength
	r.Request.Notice("the provider ended the reply before it was finished%s%s", redact.CauseMark, r.Request.model.quote(reason))
}

// End says that the wire's last event has come.
func (r *Reply) End() { r.ended = true }

func (r *Reply) tooLarge() bool { return r.size > maxReplyBytes || r.opened > maxParts }

func (r *Reply) finish() llm.Finish {
	switch finish := cmp.Or(r.Finish, llm.FinishStop); {
	case r.Refused:
		return llm.FinishContentFilter
	case finish != llm.FinishStop:
		return finish
	case r.calls > 0:
		return llm.FinishToolCalls
	}
	return llm.FinishStop
}

// finalize completes the calls of a reply that has ended, and checks the reply.
func (r *Reply) finalize() error {
	for _, part := range r.parts {
		if part.text.Len() == 0 {
			r.Append(part, part.Fallback)
		}
		if part.held {
			r.release(part)
		}
	}
	finish := r.finish()
	switch {
	case r.tooLarge():
		return errTooLarge
	case r.unnamed > 0 && (finish == llm.FinishStop || finish == llm.FinishToolCalls):
		return Retryable("the model called a tool without naming it")
	case r.Finish == "" && len(r.parts) == 0:
		return Retryable("the reply ended with neither content nor a finish reason")
	}
	return nil
}

// response returns what has arrived. finish is empty if the reply failed.
func (r *Reply) response(finish llm.Finish) llm.Response {
	response := llm.Response{Finish: finish}
	if r.Usage != (llm.Usage{}) {
		response.Usage = new(r.Usage)
	}
	for _, p := range r.parts {
		part := llm.Part{Type: p.Type}
		if p.Opaque != nil {
			part.Opaque = p.Opaque()
		}
		switch {
		case p.Type != llm.CallPart:
			part.Text = p.Text()
		case finish == llm.FinishToolCalls:
			part.Call = &llm.ToolCall{ID: p.ID, Name: p.Name, Arguments: p.Text()}
		default:
			continue
		}
		if part.Text != "" || part.Call != nil || part.Opaque != nil {
			response.Parts = append(response.Parts, part)
		}
	}
	return response
}
