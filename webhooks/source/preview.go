package source

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sluice/queue"
	"sluice/webhooks/provider"
)

const maxPreviewedMembers = 100

// A Preview says what would become of a request, if its signature were right and its ids new.
type Preview struct {
	Outcome Outcome `json:"outcome"`
	Reason  string  `json:"reason,omitzero"`  // why it would not be accepted
	Warning string  `json:"warning,omitzero"` // what is amiss with one that would
	// Total counts the members. A request that is not split is one.
	Total   int             `json:"total"`
	Members []PreviewMember `json:"members"` // the first hundred
}

// A PreviewMember says what would become of one member.
type PreviewMember struct {
	Outcome  Outcome  `json:"outcome"`
	Queues   []string `json:"queues"`
	DeadIn   []string `json:"deadIn"` // the queues that would get a dead copy
	ID       string   `json:"id,omitzero"`
	Key      string   `json:"key,omitzero"`
	Group    string   `json:"group,omitzero"`
	Priority *int     `json:"priority,omitzero"`
	Error    string   `json:"error,omitzero"`
	Body     string   `json:"body,omitzero"` // its start, if the request was split
}

// NewRequest gives a request as a user describes it. With no content type, a body that begins like JSON or XML is that.
func NewRequest(method, query string, headers map[string]string, body []byte) *provider.Request {
	r := &provider.Request{
		Method: strings.ToUpper(cmp.Or(method, http.MethodPost)), Query: strings.TrimPrefix(query, "?"), Body: body,
	}
	for _, name := range slices.Sorted(maps.Keys(headers)) {
		r.Headers = append(r.Headers, provider.Header{Name: strings.ToLower(name), Value: headers[name]})
	}
	return r
}

// Preview stores nothing. It tries settings that are not yet saved, or with nil those of the source.
func (s *Service) Preview(ctx context.Context, name string, settings *Settings, r *provider.Request) (Preview, error) {
	source, err := s.Get(ctx, name)
	if _, isNew := errors.AsType[*NotFoundError](err); err != nil && (!isNew || settings == nil) {
		return Preview{}, err
	}
	if settings != nil {
		source.Name = name
		source.replaceSettings(*settings)
	}
	rc, err := s.compile(&source, settings != nil)
	if err != nil {
		return Preview{}, err
	}
	if isProbe(r) {
		return Preview{Outcome: Answered, Reason: "it is a probe"}, nil
	}
	scope, decoded, err := s.read(rc, r)
	if err != nil {
		return Preview{}, err
	}
	defer decoded.Release()

	answer, err := rc.provider.Answer(r, scope)
	if err != nil {
		return Preview{Outcome: Refused, Reason: err.Error()}, nil
	}
	if answer != nil {
		return Preview{Outcome: Answered, Reason: "it is a handshake"}, nil
	}
	members, err := rc.membersOf(scope)
	if err != nil {
		return Preview{Outcome: Refused, Reason: err.Error()}, nil
	}
	return rc.previewOf(members), nil
}

func (rc *receiver) previewOf(members []member) Preview {
	p := Preview{Outcome: Filtered, Reason: whyFiltered(members), Total: len(members)}
	seen := map[string]bool{}
	for _, m := range members {
		previewed := rc.previewMember(m)
		switch {
		case m.id != "" && seen[m.id]:
			previewed.Outcome = Duplicate
		case previewed.Outcome != Filtered && p.Outcome != Failed:
			p.Outcome, p.Reason = previewed.Outcome, previewed.Error
		}
		seen[m.id] = true
		if len(p.Members) < maxPreviewedMembers {
			p.Members = append(p.Members, previewed)
		}
	}
	if rc.missesID(members) {
		p.Warning = "id gives nothing for this request, so a repeat of it would be stored again"
	}
	return p
}

func (rc *receiver) previewMember(m member) PreviewMember {
	p := PreviewMember{
		Outcome: Filtered, ID: rc.messageID(m), Key: m.key, Group: m.group, Priority: m.priority,
		Body: queue.Excerpt(string(m.part)),
	}
	for _, to := range m.copies {
		if to.failure == nil {
			p.Queues = append(p.Queues, to.queue)
		} else {
			p.DeadIn, p.Error = append(p.DeadIn, to.queue), cmp.Or(p.Error, to.failure.Error())
		}
	}
	switch {
	case len(p.DeadIn) > 0:
		p.Outcome = Failed
	case len(p.Queues) > 0:
		p.Outcome = Accepted
	}
	return p
}
