package provider

import (
	"cmp"
	"mime"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/net/http/httpguts"

	"sluice/queue"
	"sluice/webhooks/expression"
)

const (
	maxReplyBytes       = 16 << 10
	maxContentTypeBytes = 200

	jsonType = "application/json"
)

// A Reply is what a provider is told of a request that was not refused.
type Reply struct {
	Status      int    `json:"status,omitzero"`
	ContentType string `json:"contentType,omitzero"`
	Body        string `json:"body"`
	// Result stands for the answer to the request's message. It is written "result", and has no other fields.
	Result bool `json:"-"`
}

const resultReply = "result"

// fixedReply has the usual JSON of a struct.
type fixedReply Reply

// IsResult is false of nil.
func (r *Reply) IsResult() bool { return r != nil && r.Result }

// MarshalJSONTo writes an object, or "result".
func (r *Reply) MarshalJSONTo(encoder *jsontext.Encoder) error {
	if r.Result {
		return encoder.WriteToken(jsontext.String(resultReply))
	}
	return json.MarshalEncode(encoder, (*fixedReply)(r))
}

// UnmarshalJSONFrom takes an object, or "result".
func (r *Reply) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if decoder.PeekKind() != '"' {
		r.Result = false
		return json.UnmarshalDecode(decoder, (*fixedReply)(r))
	}
	token, err := decoder.ReadToken()
	if err != nil {
		return err
	}
	if token.String() != resultReply {
		return queue.Invalid("", `Expected "result", or a fixed reply such as {"body": "ok"}.`)
	}
	*r = Reply{Result: true}
	return nil
}

func (r *Reply) check(field string) error {
	if r == nil {
		return nil
	}
	r.ContentType = strings.TrimSpace(r.ContentType)
	switch {
	case r.ContentType != "" && !isContentType(r.ContentType):
		return queue.Invalid(field+".contentType", `Expected a content type, such as "text/xml".`)
	case len(r.Body) > maxReplyBytes:
		return queue.Invalid(field+".body", "The body must be at most %d bytes.", maxReplyBytes)
	case r.Body != "" && (r.Status == http.StatusNoContent || r.Status == http.StatusResetContent):
		return queue.Invalid(field+".body", "Status %d has no body; remove it, or choose 200.", r.Status)
	}
	return queue.CheckRange(field+".status", cmp.Or(r.Status, http.StatusOK), 200, 299)
}

func isContentType(text string) bool {
	mediaType, _, err := mime.ParseMediaType(text)
	return err == nil && strings.Contains(mediaType, "/") &&
		len(text) <= maxContentTypeBytes && httpguts.ValidHeaderFieldValue(text)
}

// A replyRow is the reply to one kind of event. An empty condition is any kind.
type replyRow struct {
	when  string
	reply Reply
}

type conditionalReply struct {
	when  *expression.Expression
	reply *Reply
}

func compileReplies(rows []replyRow, compiler *expression.Compiler) (replies []conditionalReply, err error) {
	for _, row := range rows {
		when, err := compiler.Condition("reply", row.when)
		if err != nil {
			return nil, err
		}
		replies = append(replies, conditionalReply{when, &row.reply})
	}
	return replies, nil
}
