package queue

import (
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue/internal/record"
	"sluice/queue/internal/wire"
)

// A Form says how to read a payload's bytes.
type Form string

// The forms of payload.
const (
	JSON    Form = ""
	Request Form = "request" // what a source received, laid out by package webhooks
	Merged  Form = "batch"   // messages that debounce has merged; see [Payload.Members]
)

// A Payload is what was published. The queue never decodes it.
type Payload struct {
	Form  Form
	Bytes string
}

// Lenient takes the JSON that a payload may hold. What JavaScript writes must pass: repeated
// names, and escapes for half a surrogate pair.
var Lenient = json.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

// A Member is one of the messages in a [Merged] payload.
type Member struct {
	MessageID string
	Payload   Payload
}

// Members gives the messages of a [Merged] payload in order. It gives none if the bytes are not whole.
func (p Payload) Members() []Member {
	if p.Form != Merged {
		return nil
	}
	stored, err := wire.UnpackItems[record.Member](p.Bytes)
	if err != nil {
		return nil
	}
	members := make([]Member, len(stored))
	for i, member := range stored {
		members[i] = Member{member.MessageID, Payload{Form(member.Form), member.Bytes}}
	}
	return members
}
