package source

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/expr-lang/expr"

	"sluice/queue"
	"sluice/queue/budget"
	"sluice/webhooks"
	"sluice/webhooks/provider"
)

// dedupeWindow is how long a source remembers an id.
const dedupeWindow = 24 * time.Hour

// An Outcome is what became of a request.
type Outcome string

// The outcomes. All but Answered are counted.
const (
	Accepted  Outcome = "accepted"
	Duplicate Outcome = "duplicate"
	Filtered  Outcome = "filtered"
	Refused   Outcome = "refused"
	Answered  Outcome = "answered" // a challenge or a probe, which is no event
)

// A Reply is what to tell the provider, with status 200.
type Reply struct {
	Outcome Outcome
	// Verbatim means that the provider reads the reply's body, which must be Text alone.
	Verbatim bool
	Text     string
}

// An inlet is a source made ready to receive.
type inlet struct {
	Source
	verifier *provider.Verifier
	needs    needs
	id, key  *expression
	whens    []*expression // one for each route
}

func newInlet(source Source, allowance int) (_ *inlet, err error) {
	in := &inlet{Source: source, needs: needs{allowance: allowance}, whens: make([]*expression, len(source.Routes))}
	for i, route := range source.Routes {
		if in.whens[i], err = in.needs.compile(fmt.Sprintf("routes.%d.when", i), route.When, expr.AsBool()); err != nil {
			return nil, err
		}
	}
	if in.id, err = in.needs.compile("id", source.ID); err != nil {
		return nil, err
	}
	if in.key, err = in.needs.compile("key", source.Key); err != nil {
		return nil, err
	}
	if source.Verify != nil {
		in.verifier, err = provider.NewVerifier(*source.Verify)
	}
	if in.uses("slack") {
		in.needs.body = in.needs.body.add([]any{"type"}).add([]any{"challenge"})
	}
	return in, err
}

func (in *inlet) uses(scheme string) bool { return in.Verify != nil && in.Verify.Scheme == scheme }

// Receive stores a copy of a request for each route that wants it. It calls readBody to
// fill in the body only if the URL is a source's. With an error, some copies may be
// stored; a repeat of the request stores the rest.
func (s *Service) Receive(ctx context.Context, name, slug string, r *provider.Request, readBody func() error) (reply Reply, err error) {
	in, found, err := s.inlets.Get(ctx, name)
	if err != nil {
		return reply, err
	} else if !found || subtle.ConstantTimeCompare([]byte(slug), []byte(in.Slug)) != 1 {
		return reply, &NotFoundError{name}
	}
	if err = readBody(); err == nil {
		reply, err = s.receive(ctx, in, r)
	}
	if err != nil {
		reply.Outcome = Refused
	}
	if reply.Outcome != Answered {
		s.tally.count(&in.Source, reply.Outcome, r, err)
	}
	// Slack shows any body to the user who typed a command.
	reply.Verbatim = reply.Verbatim || in.uses("slack")
	return reply, err
}

func (s *Service) receive(ctx context.Context, in *inlet, r *provider.Request) (Reply, error) {
	switch {
	// Providers probe a new URL, and chat programs preview one.
	case r.Method == http.MethodHead, r.Method == http.MethodGet && r.Query == "" && len(r.Body) == 0:
		return Reply{Outcome: Answered}, nil
	case in.uses("slack") && provider.IsSlackCertificateCheck(r):
		return Reply{Outcome: Answered}, nil
	case r.Method == http.MethodGet && in.uses("meta"):
		challenge, err := in.Verify.MetaChallenge(r)
		return Reply{Outcome: Answered, Verbatim: true, Text: challenge}, err
	case in.verifier != nil:
		if err := in.verifier.Verify(r, time.Now()); err != nil {
			return Reply{}, err
		}
	}

	memory, err := s.reserve(in, r)
	if err != nil {
		return Reply{}, err
	}
	defer memory.Release()
	k, scope := in.read(r)
	body, _ := scope.Body.(map[string]any)
	if in.uses("slack") && body["type"] == "url_verification" {
		challenge, _ := body["challenge"].(string)
		return Reply{Outcome: Answered, Verbatim: true, Text: challenge}, nil
	}
	copies := in.route(scope)
	if len(copies) == 0 {
		return Reply{Outcome: Filtered}, nil
	}
	draft := in.draft(payloadOf(r, k), scope)
	memory.Release() // the scope is no longer needed, and the store may take long
	outcome, err := s.store(ctx, in, r, draft, copies)
	return Reply{Outcome: outcome}, err
}

// reserve waits for the most memory that decoding a request can take.
func (s *Service) reserve(in *inlet, r *provider.Request) (*budget.Reservation, error) {
	const formGrowth = 4 // a form is parsed whole, whatever is read of it
	switch {
	case len(r.Body) <= budget.Free:
		return nil, nil
	case in.needs.body == nil:
		return s.expressions.Reserve(formGrowth * len(r.Body))
	}
	return s.expressions.Reserve(maxGrowth * len(r.Body))
}

// read decodes as much of a request as the expressions need.
func (in *inlet) read(r *provider.Request) (k webhooks.Kind, s *scope) {
	s = &scope{}
	k, s.Body, s.bodyErr = readBody(r.Header("content-type"), r.Body, in.needs.body, in.needs.allowance)
	if in.needs.headers {
		s.Headers = webhooks.JoinHeaders(r.AllHeaders)
	}
	if in.needs.query {
		s.Query, _ = webhooks.ParseQuery(r.Query) // a field that cannot be read is missing
	}
	return k, s
}

// A destination is a queue that gets a copy: a dead one, if its condition failed.
type destination struct {
	queue   string
	failure error
}

// route names each queue once, however many routes lead to it.
func (in *inlet) route(s *scope) (all []destination) {
	for i, route := range in.Routes {
		holds, err := in.whens[i].holds(s)
		earlier := slices.IndexFunc(all, func(d destination) bool { return d.queue == route.Queue })
		switch {
		case earlier >= 0 && holds:
			all[earlier].failure = nil
		case earlier < 0 && (holds || err != nil):
			all = append(all, destination{route.Queue, err})
		}
	}
	return all
}

func (in *inlet) draft(payload queue.Payload, s *scope) queue.Draft {
	id, idErr := in.id.text(s)
	key, keyErr := in.key.text(s)
	draft := queue.Draft{Payload: payload, Key: fit(key), Skip: true, Past: in.deadFrom(cmp.Or(idErr, keyErr))}
	if id != "" {
		// Two providers may both count from 1.
		draft.ID, draft.DedupeMs = fit(in.Name+":"+id), dedupeWindow.Milliseconds()
	}
	return draft
}

func (in *inlet) deadFrom(failure error) *queue.Past {
	if failure == nil {
		return nil
	}
	reason := fmt.Sprintf("Source '%s': %v.", in.Name, failure)
	return &queue.Past{Dead: true, Reason: reason, Attempts: []queue.Attempt{{At: time.Now().UnixMilli(), Verdict: "dead", Response: reason}}}
}

// fit replaces text that cannot be an id or a key with its digest.
func fit(text string) string {
	if utf8.ValidString(text) && utf8.RuneCountInString(text) <= queue.MaxIDLength {
		return text
	}
	return fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(text)))
}
